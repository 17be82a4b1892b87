#include "process/compile_notice.hpp"

#include <cstdlib>
#include <iostream>
#include <utility>

namespace chunkrun::tool {

CompileNotice::CompileNotice(const StopSignals& signals, bool quiet, Say say)
    : signals_(signals), say_(std::move(say)), has_said_(quiet) {
  if (!say_) say_ = [](const std::string& line) { std::cerr << line; };
}

void CompileNotice::end_with(std::string message, int status) {
  message_ = std::move(message);
  status_ = status;
}

void CompileNotice::operator()(double seconds, const Abandon& abandon) {
  const std::lock_guard lock(mutex_);
  if (seconds >= 1 && !std::exchange(has_said_, true))
    say_("kernel: compiling, which takes a while the first time\n");
  if (!signals_.token().stop_requested()) return;
  // A compile that is nearly done is left to finish, and the command then ends as usual.
  constexpr double patience = 0.25;
  if (!first_held_up_) first_held_up_ = Clock::now();
  if (seconds_since(*first_held_up_) < patience || (abandon && !abandon())) return;
  say_(message_);
  // Destructors would wait for the compiler, or pull its statics from under it.
  std::_Exit(status_.value_or(signals_.exit_status()));
}

}  // namespace chunkrun::tool
