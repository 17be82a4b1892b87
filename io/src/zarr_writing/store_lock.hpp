#pragma once

#include <optional>

#include "files/locks.hpp"

namespace chunkrun::zarr {

/// How long a commit waits for a store's readers, unless it is told.
inline constexpr Seconds usual_patience(10);

/// Makes its owner a store's only writer, and keeps the work folder meanwhile. Other programs warn
/// of a folder that is no array, so it goes afterwards unless a commit is unfinished.
class StoreLock {
 public:
  /// Throws UsageError.
  explicit StoreLock(const std::filesystem::path& root);
  ~StoreLock();
  StoreLock(const StoreLock&) = delete;
  StoreLock& operator=(const StoreLock&) = delete;

 private:
  std::filesystem::path folder_;
  std::optional<WriterLock> lock_;
};

}  // namespace chunkrun::zarr
