#pragma once

#include "link.hpp"
#include "tile.hpp"

namespace chunkrun {

/// Tiles in host memory, and the lanes that read them from sources and write them to sinks.
class HostTier {
 public:
  HostTier(Failure& failure, const Link& link, std::int64_t max_slab_bytes);

  /// A free block. Its tickets cover the touching and pinning of new memory.
  BlockRef allocate(std::int64_t bytes);

  /// Starts reading `tile` from its source, unless there is no need.
  void load(Tile& tile);

  Lane& writer() { return writer_; }

  /// Adds a ticket for the end of each lane's work.
  void mark(Tickets& tickets);

  std::int64_t peak_bytes() const { return pool_.peak_bytes_taken(); }
  std::int64_t bytes_read() const { return bytes_read_; }

 private:
  void grow(std::int64_t block_bytes);

  const Link& link_;
  std::int64_t max_slab_bytes_;
  BlockPool pool_;
  std::deque<Lane> preparers_;
  std::deque<Lane> readers_;
  Lane writer_;
  std::size_t reads_ = 0;
  std::int64_t bytes_read_ = 0;
};

}  // namespace chunkrun
