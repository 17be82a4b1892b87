#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>

#include "lanes/lane.hpp"
#include "memory/host_mapping.hpp"

namespace chunkrun {

/// One allocation: a device's own buffer, or host memory with each device's view of it.
struct Memory {
  HostMapping host;
  cl::Buffer buffer;
  /// Empty until the host memory has been prepared for the devices.
  std::vector<cl::Buffer> views;
};

/// Where a block lies. Tasks hold this and not the block, which may be handed on before they run.
struct Place {
  const Memory* memory = nullptr;
  std::int64_t offset = 0;

  std::byte* host() const { return memory->host.data() + offset; }
  cl_mem buffer() const { return memory->buffer.get(); }
  cl_mem buffer_on(std::size_t device) const {
    return memory->buffer ? buffer() : memory->views[device].get();
  }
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

/// Has `lane` call `copy` with the two blocks' places, once both are ready for it.
template <class Copy>
void submit_copy(Lane& lane, Block& from, Block& to, const char* label, Copy copy) {
  const Ticket ticket = lane.submit(
      to.users, [copy, from = from.place, to = to.place] { return copy(from, to); }, label,
      from.writer);
  from.note_read(ticket);
  to.note_write(ticket);
}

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
  Slab& add(Memory memory, std::int64_t block_bytes, std::int64_t count,
            std::int64_t first_offset = 0);

  /// Frees a slab whose blocks are all free, after the tasks that use it.
  void remove(const Slab& slab);

  /// The block of that size that has been free the longest, and so is the least likely to be busy.
  /// Null if there is none.
  BlockRef take(std::int64_t block_bytes);

  /// How many blocks have that size, and how many of those are free.
  std::int64_t count(std::int64_t block_bytes) const;
  std::int64_t free_count(std::int64_t block_bytes) const;
  /// Whether none of the slab's blocks is taken.
  bool is_free(const Slab& slab) const;
  std::list<Slab>& slabs() { return slabs_; }
  std::int64_t bytes() const { return bytes_; }
  std::int64_t bytes_taken() const { return bytes_taken_; }

 private:
  std::list<Slab> slabs_;
  std::map<std::int64_t, std::deque<Block*>> free_by_size_;
  std::int64_t bytes_ = 0;
  std::int64_t bytes_taken_ = 0;
};

}  // namespace chunkrun
