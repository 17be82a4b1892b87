#include "files/copies.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/units.hpp>
#include <cstring>
#include <tuple>
#include <vector>

namespace chunkrun {

void copy_access(const std::filesystem::path& from, const std::filesystem::path& to) {
  struct stat status {};
  if (stat(from.c_str(), &status) != 0) return;
  // Only root can give a file away, but its owner can give it a group.
  if (chown(to.c_str(), status.st_uid, status.st_gid) != 0)
    std::ignore = chown(to.c_str(), static_cast<uid_t>(-1), status.st_gid);
  if (const ssize_t size = listxattr(from.c_str(), nullptr, 0); size > 0) {
    std::vector<char> names(static_cast<std::size_t>(size) + 1);
    std::vector<char> value(64 * kibibyte);
    const ssize_t listed = listxattr(from.c_str(), names.data(), names.size() - 1);
    for (const char* name = names.data(); name - names.data() < listed;
         name += std::strlen(name) + 1) {
      const ssize_t length = getxattr(from.c_str(), name, value.data(), value.size());
      if (length >= 0)
        setxattr(to.c_str(), name, value.data(), static_cast<std::size_t>(length), 0);
    }
  }
  chmod(to.c_str(), (status.st_mode & 0777) | 0600);
}

int clone_or_copy(const std::filesystem::path& from, const std::filesystem::path& to) {
  const Descriptor source(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (source.get() < 0 || fstat(source.get(), &status) != 0) return errno;
  const Descriptor copy(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (copy.get() < 0) return errno;
  copy_access(from, to);
  if (ioctl(copy.get(), FICLONE, source.get()) == 0) return 0;
  std::vector<std::byte> buffer(mebibyte);
  for (std::int64_t next = 0; next < status.st_size;) {
    next = lseek(source.get(), next, SEEK_DATA);
    if (next < 0 && errno == ENXIO) break;
    const std::int64_t hole = next < 0 ? -1 : lseek(source.get(), next, SEEK_HOLE);
    if (hole < 0) return errno;
    while (next < hole) {
      const std::int64_t count = std::min(hole - next, std::ssize(buffer));
      int code = move_all(pread, source, buffer.data(), count, next);
      if (code == 0) code = move_all(pwrite, copy, buffer.data(), count, next);
      if (code != 0) return code;
      next += count;
    }
  }
  return ftruncate(copy.get(), status.st_size) == 0 ? 0 : errno;
}

}  // namespace chunkrun
