#pragma once

#include <chunkrun/core/context.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <condition_variable>
#include <deque>
#include <optional>
#include <thread>

namespace chunkrun {

/// Tells a callback of a context's compiles while they last, from a thread of its own, since the
/// driver has the thread that asked for them.
class CompileWatch {
 public:
  explicit CompileWatch(OnCompiling on_compiling);

  /// A build lasts as long as the result does. There is one at a time.
  std::shared_ptr<void> building();
  /// PoCL compiles again at a kernel's first launch, which is "submitted" but not yet "running"
  /// meanwhile.
  void follow(cl::Event launch);

 private:
  void watch(const std::stop_token& stop);
  void drop_started();
  std::optional<double> seconds_compiling();

  OnCompiling on_compiling_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::optional<Stopwatch> build_;
  std::deque<cl::Event> launches_;
  /// Since the first of those was last known not to be held up, and whether it was at the last
  /// look.
  Stopwatch waiting_;
  bool is_held_up_ = false;
  std::jthread thread_;
};

}  // namespace chunkrun
