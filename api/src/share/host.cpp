#include "share/host.hpp"

#include <bit>
#include <chunkrun/core/plan.hpp>

namespace chunkrun::share {
namespace {

// Between looks at who is alive, and between the figures that are published within an epoch.
constexpr double round_seconds = 0.1;

std::int64_t slot_bytes_for(const JobStatus& status) {
  return std::min(most_slot_bytes, status.size().cells() * size_of(status.type));
}

}  // namespace

Host::Host(const std::string& name, JobStatus status, double most_idle_seconds)
    : status_(std::move(status)),
      segment_(name, {status_, slot_bytes_for(status_)}),
      most_idle_seconds_(most_idle_seconds) {
  write_figures(status_, segment_.control().figures);
}

void Host::begin_slice(std::int64_t slice) {
  status_.slice = slice;
  is_first_in_slice_ = true;
}

void Host::count_steps(const RunView& view) {
  if (!first_barrier_) first_barrier_ = watch_.seconds();
  if (!std::exchange(is_first_in_slice_, false))
    status_.steps_taken += view.steps_done() - status_.step;
  status_.step = view.steps_done();
  status_.seconds = watch_.seconds() - *first_barrier_;
}

void Host::publish(const RunView& view) {
  status_.statistics = view.statistics();
  status_.readers = std::count_if(guests_.begin(), guests_.end(),
                                  [](const Guest& guest) { return !guest.grids.empty(); });
  write_figures(status_, segment_.control().figures);
}

std::int64_t Host::at_barrier(RunView& view) {
  count_steps(view);
  // What has been given back makes room for what is asked for.
  meanwhile(view);
  for (std::size_t seat = 0; seat < seat_count; ++seat) answer(view, seat);
  publish(view);
  return max_steps;
}

void Host::meanwhile(RunView& view) {
  const bool is_round = watch_.seconds() >= next_round_;
  for (std::size_t seat = 0; seat < seat_count; ++seat) {
    Guest& guest = guests_[seat];
    if (guest.grids.empty()) continue;
    if (segment_.control().seats[seat].request != guest.request) guest.grids.clear();
    for (std::size_t slot = 0; slot < slots_in_seat && !guest.grids.empty(); ++slot)
      serve(view, seat, slot);
    if (is_round) check_on(seat);
  }
  if (!is_round) return;
  publish(view);
  next_round_ = watch_.seconds() + round_seconds;
}

bool Host::is_in_demand() const {
  return std::any_of(guests_.begin(), guests_.end(), [&](const Guest& guest) {
    return !guest.grids.empty() && watch_.seconds() - guest.last_heard < round_seconds;
  });
}

void Host::at_end(RunView& view) {
  count_steps(view);
  publish(view);
}

void Host::let_go() noexcept {
  for (std::size_t seat = 0; seat < seat_count; ++seat) take_back(seat, Verdict::run_ended);
}

void Host::answer(RunView& view, std::size_t seat) {
  Seat& words = segment_.control().seats[seat];
  Guest& guest = guests_[seat];
  const std::int64_t request = words.request;
  if (std::exchange(guest.request, request) == request) return;
  guest.grids.clear();
  const std::uint64_t wanted =
      static_cast<std::uint64_t>(request) & ((std::uint64_t{1} << status_.fields.size()) - 1);
  if (wanted == 0 || !segment_.is_taken(seat)) return;
  std::int64_t count = std::popcount(wanted);
  for (const Guest& other : guests_) count += std::ssize(other.grids);
  const bool has_room = view.has_room_to_hold(count);
  for (std::size_t field = 0; has_room && field < status_.fields.size(); ++field) {
    if ((wanted >> field & 1) != 0)
      guest.grids[static_cast<std::int64_t>(field)] = view.hold(field);
  }
  guest.last_heard = watch_.seconds();
  words.step = status_.step;
  words.slice = status_.slice;
  words.verdict = static_cast<std::int64_t>(has_room ? Verdict::held : Verdict::no_room);
  words.answered = request;
}

void Host::serve(RunView& view, std::size_t seat, std::size_t slot) {
  Slot& words = segment_.control().seats[seat].slots[slot];
  Guest& guest = guests_[seat];
  // With one request under way in each slot, no reader can flood the job's queue.
  if (guest.is_filling[slot]) guest.last_heard = watch_.seconds();
  const std::int64_t asked = words.asked;
  if (guest.is_filling[slot] || std::exchange(guest.asked[slot], asked) == asked) return;
  guest.last_heard = watch_.seconds();
  const auto grid = guest.grids.find(words.field);
  const Box box{words.top, words.left, words.bottom, words.right};
  const bool is_valid =
      words.request == guest.request && grid != guest.grids.end() && box.top < box.bottom &&
      box.left < box.right && box.clipped(Box::of(status_.size().lines())) == box &&
      box.cells() * segment_.description().cell_bytes() <= segment_.description().slot_bytes;
  if (is_valid) grid->second->read(box, segment_.cells(seat, slot));
  guest.is_filling[slot] = true;
  view.then([&words, asked, is_valid, &is_filling = guest.is_filling[slot]] {
    words.is_filled = is_valid ? 1 : 0;
    is_filling = false;
    words.served = asked;
  });
}

void Host::check_on(std::size_t seat) {
  if (!segment_.is_taken(seat) || watch_.seconds() - guests_[seat].last_heard > most_idle_seconds_)
    take_back(seat, Verdict::was_idle);
}

void Host::take_back(std::size_t seat, Verdict verdict) {
  if (guests_[seat].grids.empty()) return;
  guests_[seat].grids.clear();
  segment_.control().seats[seat].verdict = static_cast<std::int64_t>(verdict);
}

}  // namespace chunkrun::share
