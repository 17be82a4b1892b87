#include <fcntl.h>
#include <unistd.h>

#include <initializer_list>

namespace {

// A file that took the number of a closed stream would have messages written into it. So before
// main() starts, each such number is given to a file on which writes still fail.
[[gnu::constructor]] void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace
