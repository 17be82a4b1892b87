#include "files/drafts.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <atomic>
#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/text.hpp>
#include <climits>
#include <random>

namespace chunkrun {

namespace fs = std::filesystem;

std::string cannot_write(const fs::path& path, std::string_view reason) {
  return fmt::format("cannot write {}: {}.", quote(path.string()), reason);
}

void require_written(int code, const fs::path& path) {
  if (code != 0) throw IoError(cannot_write(path, describe_errno(code)));
}

fs::path draft_for(const fs::path& target) {
  constexpr std::size_t room_for_suffix = 32;
  const std::string stem = target.filename().string().substr(0, NAME_MAX - room_for_suffix);
  std::random_device random;
  return target.parent_path() / fmt::format(".{}.{:08x}{:08x}.partial", stem, random(), random());
}

fs::path without_links(fs::path path) {
  std::error_code error;
  for (int hops = 0; hops < 40 && fs::is_symlink(path, error); ++hops) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

int sync_path(const fs::path& path) {
  const Descriptor file(open(path.empty() ? "." : path.c_str(), O_RDONLY | O_CLOEXEC));
  return file.get() >= 0 && fsync(file.get()) == 0 ? 0 : errno;
}

int sync_paths(const std::vector<fs::path>& paths) {
  std::atomic<std::size_t> next = 0;
  std::atomic<int> failure = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < paths.size() && failure == 0; index = next++) {
      const int code = sync_path(paths[index]);
      if (code != 0 && code != EINVAL && code != ENOTSUP) failure = code;
    }
  };
  std::vector<std::jthread> threads;
  while (threads.size() < std::min<std::size_t>(7, paths.size() / 32))
    threads.push_back(start_thread(work));
  work();
  threads.clear();
  return failure;
}

// Not every file system has RENAME_NOREPLACE, or hard links.
int rename_without_replacing(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return 0;
  if (errno != EINVAL && errno != ENOSYS) return errno;
  if (link(from.c_str(), to.c_str()) == 0) {
    unlink(from.c_str());
    return 0;
  }
  if (access(to.c_str(), F_OK) == 0) return EEXIST;
  return rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

int write_into(const fs::path& file, std::int64_t offset, std::span<const std::byte> bytes) {
  const auto open_file = [&] { return open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666); };
  int number = open_file();
  if (number < 0 && errno == ENOENT) {
    std::error_code error;
    fs::create_directories(file.parent_path(), error);
    if (error) return error.value();
    number = open_file();
  }
  if (number < 0) return errno;
  const Descriptor opened(number);
  const int code = move_all(pwrite, opened, bytes.data(), std::ssize(bytes), offset);
  // The last sync reports any error of this.
  if (code == 0) sync_file_range(number, offset, std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
  return code;
}

}  // namespace chunkrun
