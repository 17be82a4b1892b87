#include "run/stop_check.hpp"

#include <chunkrun/core/device_words.hpp>

#include "ranks/packing.hpp"

namespace chunkrun {

void StopCheck::begin(EpochSteps& steps) {
  if (test_ == nullptr) return;
  const std::int64_t interval = test_->interval();
  for (std::int64_t done = interval - steps.first_step % interval; done <= steps.count();
       done += interval)
    steps.checks.push_back(done);
  if (const std::int64_t end = steps.first_step + steps.count();
      end == setup_.work.steps && end % interval != 0)
    steps.checks.push_back(steps.count());
  if (steps.checks.empty()) return;
  for (DeviceTier& device : devices_) {
    device.compute().submit({}, [queue = device.compute().queue(),
                                 totals = setup_.side_buffers[device.index()].totals.get(),
                                 count = std::ssize(steps.checks) * test_->word_count()] {
      cl::clear_words(queue, totals, count);
      return cl::marker(queue);
    });
  }
}

// Returns which check is the first to hold, or their count.
std::size_t StopCheck::judge(const EpochSteps& steps) {
  const Shape grid = setup_.work.tiling.grid();
  const auto count = static_cast<std::size_t>(test_->word_count());
  const auto& on_test = setup_.run.options.on_test;
  for (std::size_t check = 0; check < steps.checks.size(); ++check) {
    const auto words = std::span(words_).subspan(check * count, count);
    const std::int64_t done = steps.first_step + steps.checks[check];
    if (test_->holds(words, grid, done)) {
      caveat_ = test_->caveat(words, grid, done);
      return check;
    }
    if (on_test && check + 1 == steps.checks.size())
      guard_.call([&] { on_test(done, test_->distance(words, grid, done)); });
  }
  return steps.checks.size();
}

std::optional<std::int64_t> StopCheck::first_that_holds(const EpochSteps& steps,
                                                        const std::function<void()>& catch_up) {
  const std::vector<std::int64_t>& checks = steps.checks;
  if (checks.empty()) return std::nullopt;

  const auto count = static_cast<std::size_t>(test_->word_count());
  words_.assign(devices_.size() * checks.size() * count, 0);
  const auto words_at = [&](std::size_t device, std::size_t check, std::size_t check_count = 1) {
    return std::span(words_).subspan((device * checks.size() + check) * count, check_count * count);
  };
  Tickets read;
  for (DeviceTier& device : devices_) {
    read.add(device.compute().submit({}, [queue = device.compute().queue(),
                                          totals = setup_.side_buffers[device.index()].totals.get(),
                                          words = words_at(device.index(), 0, checks.size())] {
      return cl::read_words(queue, totals, words);
    }));
  }
  catch_up();
  read.wait();
  guard_.check();
  for (std::size_t check = 0; check < checks.size(); ++check) {
    for (std::size_t device = 1; device < devices_.size(); ++device)
      test_->merge(words_at(device, check), words_at(0, check));
  }
  const auto decide = [&](const std::vector<std::string>& of_ranks) {
    for (std::size_t rank = 1; rank < of_ranks.size(); ++rank) {
      const std::vector<std::uint64_t> theirs = words_of(of_ranks[rank], checks.size() * count);
      for (std::size_t check = 0; check < checks.size(); ++check)
        test_->merge(std::span(theirs).subspan(check * count, count), words_at(0, check));
    }
    return packed(judge(steps));
  };
  const auto first =
      unpacked<std::size_t>(ranks_.agree(bytes_of(words_at(0, 0, checks.size())), decide));
  return first < checks.size() ? std::optional(checks[first]) : std::nullopt;
}

}  // namespace chunkrun
