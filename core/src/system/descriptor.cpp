#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <chunkrun/core/descriptor.hpp>

namespace chunkrun {

Descriptor open_nameless(const std::filesystem::path& folder) {
  Descriptor file(open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600));
  if (file.get() >= 0) return file;
  // Many network file systems lack O_TMPFILE.
  std::string name = folder / ".chunkrun-XXXXXX";
  file = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (file.get() >= 0) unlink(name.c_str());
  return file;
}

bool is_in_memory(const Descriptor& file) {
  struct statfs system {};
  return fstatfs(file.get(), &system) == 0 &&
         (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

}  // namespace chunkrun
