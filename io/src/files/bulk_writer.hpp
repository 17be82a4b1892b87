#pragma once

#include <atomic>
#include <chunkrun/core/descriptor.hpp>
#include <map>
#include <mutex>
#include <span>

namespace chunkrun {

/// Writes the bulk of a growing file from many threads, so that little is left for its last sync.
///
/// On a local disk, whole pages past the first few MiB go straight there. Filling the page cache
/// would cost more than the rest of a short job, and push its input out. In a file that lies in
/// memory they go through mappings, since writes to it take turns.
class BulkWriter {
 public:
  /// Offsets, sizes and addresses that are multiples of this can bypass the cache.
  static constexpr std::int64_t page = 4096;

  /// `file` is open for writing, under that name.
  BulkWriter(Descriptor file, const std::filesystem::path& path);

  /// Both return 0 or an errno.
  int write(std::int64_t offset, std::span<const std::byte> bytes);
  /// Gives back the room that was reserved past `size`, once all writes have ended.
  int trim(std::int64_t size);

 private:
  struct Mapping {
    std::int64_t start = 0;
    std::shared_ptr<std::byte> bytes;
  };

  bool reserve(std::int64_t end);
  bool map_up_to(std::int64_t end);
  bool copy_into_mapping(std::int64_t offset, std::span<const std::byte> bytes);

  Descriptor file_;
  Descriptor direct_;
  bool uses_mappings_;
  std::mutex mutex_;
  std::int64_t reserved_ = 0;
  std::int64_t usable_ = 0;
  /// By the offset at which each ends. Each starts where the one before it ends.
  std::map<std::int64_t, Mapping> mappings_;
  std::atomic<bool> may_bypass_cache_ = false;
  std::atomic<std::int64_t> unsent_bytes_ = 0;
};

}  // namespace chunkrun
