#pragma once

#include <atomic>
#include <mutex>
#include <stop_token>
#include <utility>

#include "interpreter.hpp"

namespace chunkrun::python {

/// What passes between work in the library and the Python thread that waits for it, so that the
/// work need not take the GIL. Copies share it all.
class Call {
 public:
  void stop() const { state_->stop.request_stop(); }
  std::stop_token token() const { return state_->stop.get_token(); }

  std::function<void(const std::string&)> on_warning() const {
    return [state = state_](const std::string& message) {
      const std::lock_guard lock(state->mutex);
      state->warnings.push_back(message);
    };
  }
  std::vector<std::string> take_warnings() const {
    const std::lock_guard lock(state_->mutex);
    return std::exchange(state_->warnings, {});
  }

  /// Gives RunOptions or a GridJob this call's token, and has it tell of its progress.
  template <class Options>
  void follow(Options& run) const {
    run.stop = token();
    run.on_progress = [state = state_](double share) { state->share_done = share; };
  }
  double share_done() const { return state_->share_done; }

 private:
  struct State {
    std::stop_source stop;
    std::mutex mutex;
    std::vector<std::string> warnings;
    std::atomic<double> share_done = 0;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace chunkrun::python
