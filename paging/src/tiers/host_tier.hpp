#pragma once

#include <chunkrun/paging/manager_options.hpp>

#include "tiers/scratch_file.hpp"
#include "tiers/tile_cache.hpp"

namespace chunkrun {

/// What the host tier has to know of whoever else keeps tiles.
class HostClients {
 public:
  virtual bool hold(const Tile& tile) const = 0;
  /// The host's blocks that count against their budgets, and not against the host's.
  virtual std::int64_t borrowed_bytes() const = 0;
  /// Has them give back the blocks that they have borrowed from `memory`.
  virtual void give_back(const Memory& memory) = 0;
  virtual std::int64_t largest_slab() const = 0;
  /// Whether any of them pins the host's memory.
  virtual bool pin() const = 0;
  /// Their views of new memory. It is slow, and any thread may call it.
  virtual std::vector<cl::Buffer> views_of(const HostMapping& memory) const = 0;

 protected:
  ~HostClients() = default;
};

/// Tiles in host memory within a budget, the scratch file behind them, and the lanes that read
/// sources and write sinks.
class HostTier {
 public:
  using Pin = TileCache::Pin;

  HostTier(Failure& failure, const Timeline& timeline, const ManagerOptions& options,
           HostClients& clients);

  static std::int64_t least_budget(std::int64_t slot_bytes) { return 8 * slot_bytes; }

  /// What the budget leaves for cells, after the records of the tiles.
  std::int64_t cell_budget() const;
  /// Frees that much of the budget for buffers that hold no tiles, in place of any earlier amount.
  void set_aside(std::int64_t bytes);

  /// Asks the tile's source, once, whether its cells are all equal. Returns whether they are known
  /// to be, in which case no cache takes the tile.
  bool is_uniform(Tile& tile);
  /// A guess at the same, from a corner of a tile that has a source.
  bool looks_flat(Tile& tile);

  bool holds(const Tile& tile) const { return cache_for(tile).block_of(tile) != nullptr; }
  std::int64_t bytes_held_for(const Tile& tile) const {
    return cache_for(tile).bytes_held_for(tile);
  }
  /// Whether that much more can be held without evicting a tile.
  bool has_room(std::int64_t bytes) const;

  std::optional<Pin> find(const Tile& tile) { return cache_for(tile).pin(tile); }
  /// Pins a tile that is not here, and starts reading it from the scratch file or its source.
  Pin load(Tile& tile);
  /// Pins a tile whose cells are, or are about to be, in `block`.
  Pin adopt(Tile& tile, BlockRef block) { return cache_for(tile).insert(tile, std::move(block)); }
  /// Pins a block for a tile that is about to be written.
  Pin place(Tile& tile) { return adopt(tile, allocate(tile.slot_bytes)); }
  /// A free block. Its tickets cover its last use, or the touching and pinning of new memory.
  BlockRef allocate(std::int64_t bytes);

  /// Frees the tile's block, if the tile can be read again from elsewhere.
  void drop_if_backed(const Tile& tile) { backed_.erase(tile); }

  /// Drops tiles that can be read again, while those are plenty, until that much is free or an
  /// eighth of the budget is. A block that a sink has yet to write is then not the next one taken.
  void drop_backed_to_free(std::int64_t bytes);

  void note_new_tile() { ++tile_count_; }
  void forget(const Tile& tile);
  /// After a failure, while the lanes are idle.
  void drop_spoiled();
  /// Makes any views of slabs that a failure has left unmade.
  void prepare_slabs();

  ScratchFile& scratch() { return scratch_; }
  /// Its next task comes after all that have been given to the parallel writers too.
  Lane& writer();
  /// How many lanes may write blocks of that size to a sink at once, and one of them.
  std::size_t parallel_writer_count(std::int64_t block_bytes) const;
  Lane& parallel_writer(std::size_t index);
  /// Room for one lane to put a sink's block together. It takes one at a time, so sinks share it.
  /// The index is a parallel writer's plus 1, or 0 for the writer.
  std::shared_ptr<HostMapping> block_buffer(std::size_t index, std::int64_t bytes);
  /// A lane to work on a block: the one that is reading it, whose cache will hold it, or the next.
  Lane& worker_for(const Block& block);
  /// There is a lane for each core on which to visit tiles.
  std::size_t visitor_count() const { return visitors_.size(); }
  Lane& visitor(std::size_t index) { return visitors_[index]; }

  /// For the rest of a call, the size of its widest tiles' blocks, and how many of those to keep
  /// free if there is room, so that reading does not wait for writing.
  void expect(std::int64_t block_bytes, std::int64_t spare_blocks = 0) {
    widest_block_ = block_bytes;
    wanted_spare_ = spare_blocks;
    has_many_sizes_ = false;
  }
  /// In place of that, each tile gets a block of its own size. Slabs are then small, since memory
  /// passes from one size to another only as whole slabs.
  void expect_many_sizes() { has_many_sizes_ = true; }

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
  void read_now(const TileSource& source, const std::function<void()>& read);
  std::int64_t held_bytes() const;
  std::int64_t spare_bytes() const;
  void grow(std::int64_t block_bytes);
  void make_room(std::int64_t block_bytes);
  bool free_slab(const BlockPool::Slab& slab);
  Tile* next_victim() const;
  void evict(Tile& tile);

  std::int64_t budget_;
  Failure& failure_;
  HostClients& clients_;
  BlockPool pool_;
  // Kept apart so that tiles that cost nothing to drop can go first.
  TileCache backed_;
  TileCache unbacked_;
  ScratchFile scratch_;
  std::deque<Lane> preparers_;
  std::deque<Lane> readers_;
  std::deque<Lane> visitors_;
  Lane writer_;
  std::deque<Lane> parallel_writers_;
  bool has_parallel_writes_ = false;
  std::map<std::size_t, std::weak_ptr<HostMapping>> block_buffers_;
  /// Small ones outlive their sinks, since a short call would spend longer mapping them than
  /// writing.
  std::map<std::size_t, std::shared_ptr<HostMapping>> kept_buffers_;
  std::int64_t aside_bytes_ = 0;
  std::int64_t widest_block_ = 0;
  std::int64_t wanted_spare_ = 0;
  std::int64_t tile_count_ = 0;
  bool has_many_sizes_ = false;
  bool has_failed_ = false;
  std::size_t reads_ = 0;
  std::size_t works_ = 0;
  std::int64_t peak_bytes_ = 0;
  std::int64_t bytes_read_ = 0;
  std::int64_t bytes_written_ = 0;
};

}  // namespace chunkrun
