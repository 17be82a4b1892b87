#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>

#include "host_mapping.hpp"
#include "lane.hpp"

namespace chunkrun {

/// One allocation: device memory, or host memory and the buffer through which the device sees it.
struct Memory {
  HostMapping host;
  cl::Buffer buffer;
};

/// Where a block lies. Tasks hold this and not the block, which may be handed on before they run.
struct Place {
  const Memory* memory = nullptr;
  std::int64_t offset = 0;

  std::byte* host() const { return memory->host.data() + offset; }
  cl_mem buffer() const { return memory->buffer.get(); }
};

/// Room for one tile, with the queued tasks that use it.
///
/// Blocks are handed out and taken back in the order in which tasks are submitted, well ahead of
/// the tasks themselves. These tickets keep each task behind those that it must not overtake.
struct Block {
  Place place;
  std::int64_t bytes = 0;
  Ticket writer;  ///< A reader must wait for this.
  Tickets users;  ///< A writer must wait for these.

  void note_read(Ticket ticket) { users.add(ticket); }
  void note_write(Ticket ticket) {
    writer = ticket;
    users = {};
    users.add(ticket);
  }
};

/// The block returns to its pool with the last reference.
using BlockRef = std::shared_ptr<Block>;

/// Slabs of memory, each cut into blocks of one size. It must outlive its blocks' references.
class BlockPool {
 public:
  struct Slab {
    Memory memory;
    std::vector<Block> blocks;

    std::int64_t bytes() const { return std::ssize(blocks) * blocks.front().bytes; }
  };

  /// Adds `memory` as `count` free blocks of `block_bytes` each.
  Slab& add(Memory memory, std::int64_t block_bytes, std::int64_t count);

  /// Frees a slab whose blocks are all free, after the tasks that use it.
  void remove(const Slab& slab);

  /// The block of that size that has been free the longest, and so is the least likely to be busy.
  /// Null if there is none.
  BlockRef take(std::int64_t block_bytes);

  bool has_free(std::int64_t block_bytes) const;
  const std::list<Slab>& slabs() const { return slabs_; }
  std::int64_t bytes() const { return bytes_; }
  std::int64_t bytes_in_blocks_of(std::int64_t block_bytes) const;
  std::int64_t peak_bytes_taken() const { return peak_bytes_taken_; }

 private:
  std::list<Slab> slabs_;
  std::map<std::int64_t, std::deque<Block*>> free_by_size_;
  std::int64_t bytes_ = 0;
  std::int64_t bytes_taken_ = 0;
  std::int64_t peak_bytes_taken_ = 0;
};

}  // namespace chunkrun
