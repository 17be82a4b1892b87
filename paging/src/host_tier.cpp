#include "host_tier.hpp"

#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/units.hpp>

namespace chunkrun {

HostTier::HostTier(Failure& failure, const Link& link, std::int64_t max_slab_bytes)
    : link_(link), max_slab_bytes_(std::min(max_slab_bytes, 256 * mebibyte)), writer_(failure) {
  const int cores = host_core_count();
  for (int i = 0; i < std::min(cores, 4); ++i) preparers_.emplace_back(failure);
  for (int i = 0; i < std::min(cores, 8); ++i) readers_.emplace_back(failure);
}

BlockRef HostTier::allocate(std::int64_t bytes) {
  if (BlockRef block = pool_.take(bytes)) return block;
  grow(bytes);
  return pool_.take(bytes);
}

// Slabs grow with the pool, so that a small job stays small and a large one has few of them.
void HostTier::grow(std::int64_t block_bytes) {
  const std::int64_t wanted = std::min(std::max(pool_.bytes() / 4, 4 * mebibyte), max_slab_bytes_);
  const std::int64_t count = std::max<std::int64_t>(1, wanted / block_bytes);
  BlockPool::Slab& slab = pool_.add({.host = HostMapping(count * block_bytes)}, block_bytes, count);
  Lane& preparer = preparers_[pool_.slabs().size() % preparers_.size()];
  const Ticket prepared = preparer.submit({}, [this, &memory = slab.memory] {
    link_.prepare(memory);
    return nullptr;
  });
  for (Block& block : slab.blocks) block.note_write(prepared);
}

void HostTier::load(Tile& tile) {
  if (!tile.source) return;
  tile.host = allocate(tile.slot_bytes);
  Lane& reader = readers_[tile.source->reads_in_parallel() ? reads_++ % readers_.size() : 0];
  // The source closes once its last tile has been read.
  tile.host->note_write(reader.submit(
      tile.host->users, [source = std::move(tile.source), box = tile.box, to = tile.host->place] {
        source->read(box, to.host());
        return nullptr;
      }));
  bytes_read_ += tile.bytes();
}

void HostTier::mark(Tickets& tickets) {
  for (Lane& lane : preparers_) tickets.add(lane.mark());
  for (Lane& lane : readers_) tickets.add(lane.mark());
  tickets.add(writer_.mark());
}

}  // namespace chunkrun
