#pragma once

#include <bitset>
#include <chunkrun/core/warnings.hpp>
#include <mutex>
#include <unordered_map>

#include "chunks/cell_file.hpp"
#include "chunks/chunk_decoder.hpp"

namespace chunkrun {

/// Keeps in a scratch file the decoded chunks that a cache has to drop while they are still wanted,
/// so that none is decoded more than three times. Without room there it keeps no more, which costs
/// only time. Thread-safe.
class ChunkSpill {
 public:
  ChunkSpill(std::filesystem::path folder, Warn warn, std::int64_t cell_bytes)
      : folder_(std::move(folder)), warn_(std::move(warn)), cell_bytes_(cell_bytes) {}

  /// To be told of each chunk as it is dropped, with the share of its cells that a pass has yet to
  /// take. It may leave `spare` with any contents.
  void offer(std::int64_t key, const DecodedChunk& chunk, double share_left, ByteBuffer& spare);

  /// Where the chunk's cells start in file(), if it is kept.
  std::optional<std::int64_t> find(std::int64_t key) const;
  const CellFile& file() const { return *file_; }

 private:
  static constexpr std::int64_t keys_in_page = 1024;

  /// Counts one more drop, and returns where to write the chunk if it should be kept.
  std::optional<std::int64_t> place_for(std::int64_t key, double share_left, std::int64_t bytes);
  void give_up(int code);

  std::filesystem::path folder_;
  Warn warn_;
  std::int64_t cell_bytes_;
  mutable std::mutex mutex_;
  std::optional<CellFile> file_;
  bool has_given_up_ = false;
  std::int64_t end_ = 0;
  /// For each chunk, whether it has been dropped once, and whether twice.
  std::unordered_map<std::int64_t, std::bitset<2 * keys_in_page>> drops_;
  std::unordered_map<std::int64_t, std::int64_t> offsets_;
};

}  // namespace chunkrun
