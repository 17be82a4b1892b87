#include "share/seated_reader.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <cstring>
#include <thread>

namespace chunkrun {
namespace {

using share::label_of;
using share::Verdict;

// A request is a serial number above the mask of its fields, so it differs from every earlier one
// in that seat, whichever reader made them.
std::int64_t next_request(std::int64_t last, std::uint64_t fields) {
  return static_cast<std::int64_t>((static_cast<std::uint64_t>(last) | share::fields_mask) + 1 +
                                   fields);
}

}  // namespace

SeatedReader::SeatedReader(std::string name, const std::vector<std::string>& fields,
                           std::stop_token stop)
    : name_(std::move(name)), segment_(name_), stop_(std::move(stop)) {
  std::uint64_t wanted = 0;
  for (const std::string& field : fields.empty() ? job().fields : fields)
    wanted |= std::uint64_t{1} << index_of(field);
  take_seat();
  ask_for_step(wanted);
}

std::size_t SeatedReader::index_of(const std::string& field) const {
  const std::vector<std::string>& all = job().fields;
  const auto found = std::find(all.begin(), all.end(), field);
  if (found != all.end()) return static_cast<std::size_t>(found - all.begin());
  throw UsageError(fmt::format("{} has no field {}. Its fields are {}.{}", label_of(name_),
                               quote(field), quote_all(all), suggestion(field, all)));
}

std::size_t SeatedReader::index_of_held(const std::string& field) const {
  const std::size_t index = index_of(field);
  if ((request_ >> index & 1) != 0) return index;
  throw UsageError(fmt::format("the field {} of {} is not among those that were asked for.",
                               quote(field), label_of(name_)));
}

void SeatedReader::take_seat() {
  for (seat_ = 0; seat_ < share::seat_count; ++seat_) {
    if (segment_.try_to_take(seat_)) return;
  }
  throw UsageError(fmt::format("{} has its limit of {} readers. Try again when one has finished.",
                               label_of(name_), share::seat_count));
}

void SeatedReader::ask_for_step(std::uint64_t fields) {
  words().request = request_ = next_request(words().request, fields);
  if (!wait_until([&] { return words().answered == request_; })) {
    throw UsageError(fmt::format(
        "the job {} ended before it could hold a step. Read its output instead.", label_of(name_)));
  }
  step_ = words().step;
  slice_ = words().slice;
  if (words().verdict != static_cast<std::int64_t>(Verdict::no_room)) return;
  throw UsageError(fmt::format(
      "the job {} has no room to hold a step, in its host budget or its scratch folder. Ask for "
      "fewer fields, or read a checkpoint.",
      label_of(name_)));
}

bool SeatedReader::wait_until(const std::function<bool()>& is_done) const {
  // Waking a reader would be work for the job, so the reader looks for itself.
  constexpr std::chrono::microseconds longest_pause(2000);
  for (std::chrono::microseconds pause(50); !is_done(); pause += pause / 4) {
    if (stop_.stop_requested()) throw Cancelled();
    if (!segment_.is_job_alive()) return is_done();
    pause = std::min(pause, longest_pause);
    std::this_thread::sleep_for(pause);
  }
  return true;
}

std::int64_t SeatedReader::ask_for_part(std::size_t slot, std::size_t field,
                                        const Box& part) const {
  share::Slot& to = words().slots[slot];
  to.request = request_;
  to.field = static_cast<std::int64_t>(field);
  to.top = part.top;
  to.left = part.left;
  to.bottom = part.bottom;
  to.right = part.right;
  return ++to.asked;
}

void SeatedReader::await_part(std::size_t slot, std::int64_t number) const {
  const share::Slot& from = words().slots[slot];
  const auto verdict = [&] { return static_cast<Verdict>(words().verdict.load()); };
  wait_until([&] { return from.served == number || verdict() != Verdict::held; });
  if (from.served == number && from.is_filled != 0) return;
  const char* cause = "it ended";
  if (from.served == number) cause = "it could not follow a request";
  if (verdict() == Verdict::was_idle) cause = "nothing was read for too long";
  if (verdict() == Verdict::run_ended) cause = "it ended, or went on to another slice";
  throw IoError(
      fmt::format("the job {} took step {} back, because {}. Try again, or read its output.",
                  label_of(name_), step_, cause));
}

void SeatedReader::read(std::size_t field, const Box& region, std::byte* cells) {
  if (region.empty()) return;
  const std::lock_guard lock(mutex_);
  if (is_released_)
    throw IoError(fmt::format("step {} of {} has been given back.", step_, label_of(name_)));
  const std::int64_t width = segment_.description().cell_bytes();
  const std::int64_t slot_cells = segment_.description().slot_bytes / width;
  const std::int64_t cols = std::min(region.cols(), slot_cells);
  const Shape whole{slot_cells / cols, cols};
  const std::int64_t across = ceil_div(region.cols(), whole.cols);
  const auto count = static_cast<std::size_t>(across * ceil_div(region.rows(), whole.rows));
  const auto part = [&](std::size_t index) {
    const auto place = static_cast<std::int64_t>(index);
    return Box::of(whole)
        .moved({region.top + place / across * whole.rows, region.left + place % across * cols})
        .clipped(region);
  };
  std::array<std::int64_t, share::slots_in_seat> numbers{};
  for (std::size_t done = 0, asked = 0; done < count; ++done) {
    for (; asked < std::min(count, done + numbers.size()); ++asked)
      numbers[asked % numbers.size()] = ask_for_part(asked % numbers.size(), field, part(asked));
    const std::size_t slot = done % numbers.size();
    await_part(slot, numbers[slot]);
    const Box box = part(done).relative_to(region);
    for (std::int64_t row = 0; row < box.rows(); ++row) {
      std::memcpy(cells + (box.offset(region.cols()) + row * region.cols()) * width,
                  segment_.cells(seat_, slot) + row * box.cols() * width,
                  static_cast<std::size_t>(box.cols() * width));
    }
  }
}

void SeatedReader::release() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_released_, true)) return;
  words().request = next_request(request_, 0);
  segment_.leave(seat_);
}

}  // namespace chunkrun
