#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chunkrun/core/drivers.hpp>
#include <cstdlib>
#include <filesystem>

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread so far.
namespace chunkrun {
namespace {

namespace fs = std::filesystem;

bool could_write_in(fs::path folder) {
  std::error_code error;
  while (!fs::exists(folder, error) && folder.has_relative_path()) folder = folder.parent_path();
  return fs::is_directory(folder, error) && access(folder.c_str(), W_OK | X_OK) == 0;
}

}  // namespace

void find_room_for_driver_cache() {
  if (std::getenv("POCL_CACHE_DIR") != nullptr || could_write_in(pocl_cache_folder())) return;
  std::error_code error;
  const fs::path own = fs::temp_directory_path(error) / fmt::format("chunkrun-pocl-{}", geteuid());
  mkdir(own.c_str(), S_IRWXU);
  // It will hold programs, so one that another user made is of no use.
  struct stat status {};
  if (lstat(own.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid())
    setenv("POCL_CACHE_DIR", own.c_str(), 1);
}

}  // namespace chunkrun
// NOLINTEND(concurrency-mt-unsafe)
