#include "run/stop_check.hpp"

#include <chunkrun/core/device_words.hpp>
#include <set>

#include "ranks/packing.hpp"

namespace chunkrun {

bool StopCheck::is_tested(std::int64_t steps_done) const {
  return test_ != nullptr &&
         (steps_done % test_->interval() == 0 || steps_done == setup_.work.steps);
}

bool StopCheck::may_stop_within(const EpochSteps& steps, std::int64_t count) const {
  return std::ranges::any_of(steps.checks, [&](std::int64_t done) {
    return done <= count && is_tested(steps.first_step + done);
  });
}

void StopCheck::merge(std::span<const std::uint64_t> part, std::span<std::uint64_t> words) const {
  const auto count = static_cast<std::size_t>(word_count_);
  for (std::size_t first = 0; first < words.size(); first += count) {
    const std::span from = part.subspan(first, count);
    const std::span into = words.subspan(first, count);
    test_ != nullptr ? test_->merge(from, into) : recorder_->merge(from, into);
  }
}

void StopCheck::begin(EpochSteps& steps) {
  std::set<std::int64_t> checks;
  for (const auto& every : {setup_.work.check_every, setup_.work.record_every}) {
    if (!every) continue;
    for (std::int64_t done = *every - steps.first_step % *every; done <= steps.count();
         done += *every)
      checks.insert(done);
  }
  if (is_tested(steps.first_step + steps.count())) checks.insert(steps.count());
  steps.checks.assign(checks.begin(), checks.end());
  if (steps.checks.empty()) return;
  for (DeviceTier& device : devices_) {
    device.compute().submit({}, [queue = device.compute().queue(),
                                 totals = setup_.side_buffers[device.index()].totals.get(),
                                 count = std::ssize(steps.checks) * word_count_] {
      cl::clear_words(queue, totals, count);
      return cl::marker(queue);
    });
  }
}

// Returns which check is the first to hold, or their count.
std::size_t StopCheck::judge(const EpochSteps& steps, TotalMerger::Words words) {
  const Shape grid = setup_.work.tiling.grid();
  const auto count = static_cast<std::size_t>(word_count_);
  const auto words_at = [&](std::size_t check) { return words.subspan(check * count, count); };
  std::optional<std::size_t> last_test;
  for (std::size_t check = 0; check < steps.checks.size(); ++check) {
    const std::int64_t done = steps.first_step + steps.checks[check];
    if (recorder_ != nullptr && done % recorder_->interval() == 0)
      guard_.call([&] { recorder_->take(words_at(check), grid, done); });
    if (!is_tested(done)) continue;
    last_test = check;
    if (!test_->holds(words_at(check), grid, done)) continue;
    caveat_ = test_->caveat(words_at(check), grid, done);
    return check;
  }
  if (const auto& on_test = setup_.run.options.on_test; on_test && last_test) {
    const std::int64_t done = steps.first_step + steps.checks[*last_test];
    guard_.call([&] { on_test(done, test_->distance(words_at(*last_test), grid, done)); });
  }
  return steps.checks.size();
}

std::optional<std::int64_t> StopCheck::first_that_holds(const EpochSteps& steps,
                                                        const std::function<void()>& catch_up) {
  const std::vector<std::int64_t>& checks = steps.checks;
  if (checks.empty()) return std::nullopt;

  const TotalMerger::Request request{
      .buffer_of = [&](std::size_t device) { return setup_.side_buffers[device].totals.get(); },
      .word_count = std::ssize(checks) * word_count_,
      .merge = std::bind_front(&StopCheck::merge, this),
      .decide = [&](TotalMerger::Words sum) { return packed(judge(steps, sum)); }};
  const auto first = unpacked<std::size_t>(merger_.agree(request, catch_up));
  return first < checks.size() ? std::optional(checks[first]) : std::nullopt;
}

}  // namespace chunkrun
