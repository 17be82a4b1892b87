#include "process/process_limits.hpp"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <chunkrun/core/host.hpp>
#include <csignal>
#include <cstring>

namespace chunkrun::tool {
namespace {

// A signal handler has no other way to be given text.
std::array<char, 512> last_words{};

void say_last_words(int /*signal*/) {
  [[maybe_unused]] const ssize_t written =
      write(STDERR_FILENO, last_words.data(), std::strlen(last_words.data()));
  _exit(1);
}

}  // namespace

void work_within_process_limits() {
  // Each output holds a file open, and the usual soft limit is only for the sake of select().
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 1 << 16));
    setrlimit(RLIMIT_NOFILE, &files);
  }
  const std::string note = note_on_tight_limits();
  if (note.empty()) return;
  // Each thread's own arena would reserve 64 MiB of address space.
  mallopt(M_ARENA_MAX, 2);  // NOLINT(concurrency-mt-unsafe): there is one thread so far.
  ("chunkrun: error: the process crashed, or a library aborted it." + note + "\n")
      .copy(last_words.data(), last_words.size() - 1);
  for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, say_last_words);
}

}  // namespace chunkrun::tool
