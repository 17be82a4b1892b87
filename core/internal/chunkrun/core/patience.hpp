#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

namespace chunkrun {

/// A wait that polls for a moment before it sleeps, but only if the last one was brief. Waking a
/// thread takes longer than a small launch does, and a loop of short calls wakes several each time.
class Patience {
 public:
  /// `sleep` must return only once `is_ready` would be true.
  template <class IsReady, class Sleep>
  void wait(IsReady is_ready, Sleep sleep) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds moment(150);
    const Clock::time_point start = Clock::now();
    if (is_ready()) return;
    const int doubts = doubts_.load(std::memory_order_relaxed);
    while (doubts == 0 && !is_ready() && Clock::now() - start < moment) std::this_thread::yield();
    // On a busy machine, yielding gives the core away for milliseconds.
    const bool lost_core = Clock::now() - start > 10 * moment;
    if (!is_ready()) sleep();
    const bool was_brief = Clock::now() - start < 3 * moment;
    doubts_.store(lost_core ? 200 : std::max(doubts - 1, was_brief ? 0 : 1),
                  std::memory_order_relaxed);
  }

 private:
  /// How many more waits must pass before one polls.
  std::atomic<int> doubts_ = 1;
};

}  // namespace chunkrun
