#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

namespace chunkrun {

/// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

/// A new file that has no name, and so goes with the process however that ends. On failure, -1 and
/// the reason in errno.
Descriptor open_nameless(const std::filesystem::path& folder);

/// Whether the file lies on a file system such as tmpfs.
bool is_in_memory(const Descriptor& file);

using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// Null on failure, with the reason in errno.
inline Stream open_to_read(const char* path) {
  return {std::fopen(path, "rbe"), std::fclose};
}

/// The system's words for an errno, with the limit to raise if that is the cause.
inline std::string describe_errno(int code) {
  return std::generic_category().message(code) + (code == EMFILE ? " (see ulimit -n)" : "");
}

/// What move_all() returns if the file ends too soon.
inline constexpr int end_of_file = ENODATA;

/// Repeats pread or pwrite until all is moved. Returns 0 or an errno.
template <class Move, class Byte>
int move_all(Move move, const Descriptor& file, Byte* bytes, std::int64_t count,
             std::int64_t offset) {
  for (std::int64_t done = 0; done < count;) {
    const ssize_t moved =
        move(file.get(), bytes + done, static_cast<std::size_t>(count - done), offset + done);
    if (moved == 0) return end_of_file;
    if (moved < 0 && errno != EINTR) return errno;
    if (moved > 0) done += moved;
  }
  return 0;
}

}  // namespace chunkrun
