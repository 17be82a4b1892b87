#pragma once

#include <array>
#include <csignal>
#include <cstddef>

namespace chunkrun {

/// Puts the program's signal handlers back when it goes out of scope. PoCL replaces them with
/// LLVM's while it lists devices or, with its own handler turned off, at its first build.
class SignalGuard {
 public:
  SignalGuard() {
    for (std::size_t i = 0; i < signals.size(); ++i)
      sigaction(signals.at(i), nullptr, &saved_.at(i));
  }
  ~SignalGuard() {
    for (std::size_t i = 0; i < signals.size(); ++i)
      sigaction(signals.at(i), &saved_.at(i), nullptr);
  }
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;

 private:
  static constexpr std::array signals{SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,
                                      SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,
                                      SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS};
  std::array<struct sigaction, signals.size()> saved_{};
};

}  // namespace chunkrun
