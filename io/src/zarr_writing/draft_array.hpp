#pragma once

#include <map>
#include <mutex>

#include "dataset/output_target.hpp"
#include "zarr/shard_index.hpp"

namespace chunkrun::zarr {

/// The chunk files of a new array. Chunks join their shard as they come, and the indexes are
/// written last. No file stays open. Thread-safe. Calls throw IoError, which names `store`.
class DraftArray {
 public:
  DraftArray(std::filesystem::path folder, ArrayFormat array, std::filesystem::path store)
      : format(std::move(array)), folder_(std::move(folder)), store_(std::move(store)) {}

  void put(const Sides& origin, std::span<const std::byte> bytes);
  void get(const Sides& origin, std::vector<std::byte>& bytes);
  /// Frees its path for another array. It can still be read, and close() then removes it.
  void move_aside();
  /// With `syncs`, its files are on the disk afterwards.
  void close(bool syncs);

  /// Stores each chunk that has no file, with those bits in every cell. It needs no shards.
  void fill_absent(std::uint64_t bits);

  /// Only its sides, names and fill may change, and not while chunks are put.
  ArrayFormat format;

 private:
  struct File {
    ShardIndex index;
    std::int64_t end = 0;
  };

  std::filesystem::path folder_;
  std::filesystem::path store_;
  bool is_aside_ = false;
  std::mutex mutex_;
  std::map<std::string, File> files_;
};

}  // namespace chunkrun::zarr
