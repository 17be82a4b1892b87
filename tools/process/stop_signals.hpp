#pragma once

#include <atomic>
#include <csignal>
#include <stop_token>
#include <thread>

namespace chunkrun::tool {

/// Turns the first interrupt into a request to stop, so that drafts are removed on the way out.
/// A second one ends the process at once. Make it before any other thread, so that all inherit
/// its signal mask.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  std::stop_token token() const { return source_.get_token(); }
  /// 128 plus the number of the signal that asked for the stop, or of SIGTERM if another rank's
  /// did.
  int exit_status() const { return 128 + (signal_ != 0 ? signal_.load() : SIGTERM); }

 private:
  void watch();

  sigset_t signals_{};
  std::stop_source source_;
  std::atomic<int> signal_ = 0;
  std::atomic<bool> closing_ = false;
  std::jthread thread_;
};

}  // namespace chunkrun::tool
