#pragma once

#include <chunkrun/paging/manager_options.hpp>

#include "tiers/scratch_file.hpp"
#include "tiers/tile_cache.hpp"

namespace chunkrun {

class DeviceTier;

/// Tiles in host memory within a budget, the scratch file behind them, and the lanes that read
/// sources and write sinks. Blocks in a CPU device's cache count against that device instead.
class HostTier {
 public:
  using Pin = TileCache::Pin;

  HostTier(Failure& failure, const Timeline& timeline, const ManagerOptions& options,
           std::deque<DeviceTier>& devices);

  static std::int64_t least_budget(std::int64_t slot_bytes) { return 8 * slot_bytes; }

  /// What the budget leaves for cells, after the records of the tiles.
  std::int64_t cell_budget() const;

  /// Asks the tile's source, once, whether its cells are all equal. Returns whether they are known
  /// to be, in which case no cache takes the tile.
  bool is_uniform(Tile& tile);
  /// A guess at the same, from a corner of a tile that has a source.
  bool looks_flat(Tile& tile);

  bool holds(const Tile& tile) const { return cache_for(tile).block_of(tile) != nullptr; }
  /// Whether that much more can be held without evicting a tile.
  bool has_room(std::int64_t bytes) const;

  /// Pins the tile, starting to bring it from a device, the scratch file or its source if need be.
  Pin fetch(Tile& tile);
  /// Pins a block for a tile that is about to be written.
  Pin place(Tile& tile) { return cache_for(tile).insert(tile, allocate(tile.slot_bytes)); }
  /// A free block. Its tickets cover its last use, or the touching and pinning of new memory.
  BlockRef allocate(std::int64_t bytes);

  /// Frees the tile's block, if the tile can be read again from elsewhere.
  void drop_if_backed(const Tile& tile) { backed_.erase(tile); }

  void note_new_tile() { ++tile_count_; }
  void forget(const Tile& tile);

  ScratchFile& scratch() { return scratch_; }
  Lane& writer() { return writer_; }
  /// Room to put a sink's block together. The writer takes one block at a time, so sinks share it.
  std::shared_ptr<HostMapping> block_buffer(std::int64_t bytes);

  /// Adds a ticket for the end of each lane's work.
  void mark(Tickets& tickets);

  void count_written(std::int64_t bytes) { bytes_written_ += bytes; }
  Statistics statistics() const;

 private:
  const TileCache& cache_for(const Tile& tile) const {
    return tile.is_backed() ? backed_ : unbacked_;
  }
  TileCache& cache_for(const Tile& tile) { return tile.is_backed() ? backed_ : unbacked_; }
  Lane& reader_for(const TileSource& source);
  void read_now(TileSource& source, const Box& box, void* cells);
  std::int64_t held_bytes() const;
  std::int64_t spare_bytes() const;
  void grow(std::int64_t block_bytes);
  void make_room(std::int64_t block_bytes);
  bool free_slab(const BlockPool::Slab& slab);
  Tile* next_victim() const;
  void evict(Tile& tile);

  std::int64_t budget_;
  std::deque<DeviceTier>& devices_;
  BlockPool pool_;
  // Kept apart so that tiles that cost nothing to drop can go first.
  TileCache backed_;
  TileCache unbacked_;
  ScratchFile scratch_;
  std::deque<Lane> preparers_;
  std::deque<Lane> readers_;
  Lane writer_;
  std::weak_ptr<HostMapping> block_buffer_;
  std::int64_t tile_count_ = 0;
  std::size_t reads_ = 0;
  std::int64_t peak_bytes_ = 0;
  std::int64_t bytes_read_ = 0;
  std::int64_t bytes_written_ = 0;
};

}  // namespace chunkrun
