#include "process/stop_signals.hpp"

#include <array>
#include <chunkrun/core/error.hpp>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace chunkrun::tool {

StopSignals::StopSignals() {
  // A closed pipe or a file-size limit then fails the write, which is reported like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGUSR1);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that nohup or the shell has set aside stays ignored.
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals_, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  try {
    thread_ = std::jthread([this] { watch(); });
  } catch (const std::system_error& error) {
    throw Error("cannot start a thread: " + error.code().message() + ".");
  }
}

StopSignals::~StopSignals() {
  closing_ = true;
  pthread_kill(thread_.native_handle(), SIGUSR1);
  thread_.join();
}

void StopSignals::watch() {
  // A batch system's warning and its request to stop may both come, and that is still one request.
  std::array<bool, 2> has_come{};
  for (int signal = 0; sigwait(&signals_, &signal) == 0 && !closing_;) {
    signal_ = signal;
    if (std::exchange(has_come.at(signal == SIGUSR1 ? 1 : 0), true)) std::_Exit(exit_status());
    source_.request_stop();
  }
}

}  // namespace chunkrun::tool
