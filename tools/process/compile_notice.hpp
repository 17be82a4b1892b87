#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "process/stop_signals.hpp"
#include "reporting/clock.hpp"

namespace chunkrun::tool {

/// Says that a slow compile is under way, and ends the process if a signal has to wait for one,
/// since a compiler cannot be interrupted. Thread-safe.
class CompileNotice {
 public:
  using Say = std::function<void(const std::string&)>;
  /// Removes what the command would leave behind, or returns false if it must not end now.
  using Abandon = std::function<bool()>;

  /// `say` is given a whole line, once. By default that goes to stderr.
  CompileNotice(const StopSignals& signals, bool quiet, Say say = nullptr);

  /// To end with these, in place of the usual error and the signal's status.
  void end_with(std::string message, int status);

  /// As OnCompiling. With no `abandon`, there is nothing to remove.
  void operator()(double seconds, const Abandon& abandon = nullptr);

 private:
  const StopSignals& signals_;
  Say say_;
  std::mutex mutex_;
  bool has_said_;
  std::optional<Clock::time_point> first_held_up_;
  std::string message_ = "chunkrun: error: stopped by a signal. Nothing was written.\n";
  std::optional<int> status_;
};

}  // namespace chunkrun::tool
