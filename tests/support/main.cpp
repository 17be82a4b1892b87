#define CATCH_CONFIG_RUNNER

#include <csignal>

#include "support/catch.hpp"
#include "support/files.hpp"

int main(int argc, char** argv) {
  // The tests of failed writes set a limit on the size of files.
  std::signal(SIGXFSZ, SIG_IGN);
  // Runs of the binary must neither fill the user's cache nor be steered by it.
  setenv("CHUNKRUN_CACHE_DIR", "", 1);
  Catch::Session session;
  const int failures = session.run(argc, argv);
  // Catch2 2 has no skips, so CTest is told of this one by the exit status.
  constexpr int skipped = 77;
  const bool wants_real_data =
      session.configData().testsOrTags == std::vector<std::string>{"[real-data]"};
  if (failures != 0) return 1;
  return wants_real_data && !chunkrun::test::real_data_folder() ? skipped : 0;
}
