#include "zarr_writing/store_lock.hpp"

#include <sys/stat.h>

#include <chunkrun/io/file_unavailable.hpp>

#include "files/drafts.hpp"
#include "zarr/documents.hpp"

namespace chunkrun::zarr {

StoreLock::StoreLock(const std::filesystem::path& root) : folder_(root / work_folder) {
  // A writer that is ending may remove the folder just after this has found it.
  for (std::error_code error; !lock_;) {
    if (mkdir(folder_.c_str(), 0777) != 0 && errno != EEXIST)
      throw FileUnavailable(cannot_write(root, describe_errno(errno)));
    if (std::filesystem::is_symlink(folder_, error))
      throw UsageError(cannot_write(root, "its work folder is a symbolic link"));
    try {
      lock_.emplace(folder_ / "writer", root);
    } catch (const FileUnavailable&) {
      if (rmdir(folder_.c_str()) == 0 || errno != ENOENT) throw;
    }
  }
}

StoreLock::~StoreLock() {
  lock_.reset();
  rmdir(folder_.c_str());
}

}  // namespace chunkrun::zarr
