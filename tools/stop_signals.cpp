#include "stop_signals.hpp"

#include <cstdlib>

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
  thread_ = std::thread([this] { watch(); });
}

StopSignals::~StopSignals() {
  closing_ = true;
  pthread_kill(thread_.native_handle(), SIGUSR1);
  thread_.join();
}

void StopSignals::watch() {
  for (int signal = 0; sigwait(&signals_, &signal) == 0 && !closing_;) {
    if (signal_.exchange(signal) != 0) std::_Exit(exit_status());
    source_.request_stop();
  }
}

}  // namespace chunkrun::tool
