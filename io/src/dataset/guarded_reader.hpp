#pragma once

#include <sys/types.h>

#include "dataset/input_file.hpp"

namespace chunkrun {

/// Notices that a file has lost cells, for which libhdf5 and libnetcdf would give zeros.
class WatchedFile {
 public:
  explicit WatchedFile(const std::filesystem::path& file);

  const std::filesystem::path& path() const { return path_; }
  bool is_same_as(const WatchedFile& other) const {
    return device_ == other.device_ && inode_ == other.inode_;
  }

  /// Throws ReadFailure if it has since been cut short, or has gone although it `needs_its_name`.
  void require_whole(bool needs_its_name) const;

 private:
  std::filesystem::path path_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  off_t size_ = 0;
};

/// Makes a read fail if one of `files` has since been cut short, or any but the first has gone.
std::unique_ptr<CellReader> guarded(std::unique_ptr<CellReader> reader,
                                    const std::vector<std::filesystem::path>& files);

}  // namespace chunkrun
