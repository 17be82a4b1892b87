#define CATCH_CONFIG_RUNNER

#include <hdf5.h>

#include <csignal>

#include "support/catch.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): it is then reported, and the test fails.
int main(int argc, char** argv) {
  // The library makes this call too, but it counts only before the tests' own use of libhdf5.
  H5dont_atexit();
  // The tests of failed writes set a limit on the size of files.
  std::signal(SIGXFSZ, SIG_IGN);
  // Runs of the binary must neither fill the user's cache nor be steered by it.
  setenv("CHUNKRUN_CACHE_DIR", "", 1);
  return Catch::Session().run(argc, argv) == 0 ? 0 : 1;
}
