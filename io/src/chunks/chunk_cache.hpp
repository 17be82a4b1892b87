#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <unordered_map>

#include "chunks/chunk_spill.hpp"

namespace chunkrun {

/// Decoded chunks of one size, shared by many threads. A chunk is decoded by the first thread that
/// needs it. One whose cells have all been taken is the first to go, so that an orderly pass keeps
/// only those that it will need again. Otherwise the least recently used goes.
class ChunkCache {
 public:
  struct Request {
    std::int64_t key = 0;
    std::int64_t cells = 0;         ///< Those that this request takes.
    std::int64_t cells_in_all = 0;  ///< Those that a whole pass takes from the chunk.
    bool may_wait = true;           ///< For another thread that is decoding it.
  };
  using Decode = std::function<void(ByteBuffer& spare, DecodedChunk& chunk)>;
  using Take = std::function<void(const DecodedChunk& chunk)>;

  /// Takes `most_bytes` at most, or what one chunk needs. More than `most_chunks` are never kept.
  ChunkCache(std::int64_t chunk_bytes, std::int64_t most_chunks, std::int64_t most_bytes);

  enum class Outcome { taken, would_wait, is_spilled };

  /// Offers it the chunks that are dropped from now on. Call it before any use().
  void spill_to(std::shared_ptr<ChunkSpill> spill) { spill_ = std::move(spill); }

  /// Calls `take`, after `decode` if the chunk is neither here nor spilled. Neither is called under
  /// the cache's lock.
  Outcome use(const Request& request, const Decode& decode, const Take& take);

  std::int64_t most_bytes() const { return most_bytes_; }
  std::int64_t decodes() const;

 private:
  struct Entry {
    std::int64_t key = 0;
    std::int64_t cells_left = 0;
    std::int64_t cells_in_all = 0;
    int users = 0;
    bool is_ready = false;
    DecodedChunk chunk;
  };
  using Entries = std::list<Entry>;

  bool has_room() const;
  /// Gives the chunk an entry, in place of another's if need be, and decodes it.
  Entries::iterator fill(const Request& request, const Decode& decode,
                         std::unique_lock<std::mutex>& lock);

  std::shared_ptr<ChunkSpill> spill_;
  std::size_t capacity_;
  std::int64_t most_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Entries in_use_;
  Entries idle_;  ///< The next to go is first.
  std::unordered_map<std::int64_t, Entries::iterator> by_key_;
  std::vector<ByteBuffer> spares_;  ///< One for each thread that may start decoding.
  std::int64_t decodes_ = 0;
};

}  // namespace chunkrun
