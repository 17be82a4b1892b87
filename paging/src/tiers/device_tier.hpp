#pragma once

#include <chunkrun/paging/manager_options.hpp>
#include <map>
#include <span>

#include "memory/link.hpp"
#include "memory/piece_copier.hpp"
#include "tiers/tile_cache.hpp"

namespace chunkrun {

/// What a pass asks of the slots of one size.
struct SlotNeed {
  /// How many it pins at once. It needs one even if this is 0.
  std::int64_t pinned = 0;
  /// With this many, no tile is brought twice, and transfers overlap its kernels.
  std::int64_t ample = 0;
  /// With this many free, it evicts nothing.
  std::int64_t absent = 0;

  std::int64_t least() const { return std::max<std::int64_t>(pinned, 1); }
};

/// By the slots' size in bytes.
using SlotNeeds = std::map<std::int64_t, SlotNeed>;
std::int64_t least_bytes(const SlotNeeds& needs);

/// One device's memory, which is windows, loans and a cache of tiles within one budget, and the
/// lanes that upload, compute and download.
///
/// With Transfer::shared, the cache borrows the host's own blocks and nothing is copied.
class DeviceTier {
 public:
  using Pin = TileCache::Pin;

  /// `before_release` is called while a tile that is about to go is still here, to save its cells.
  DeviceTier(Failure& failure, const Timeline& timeline, Context& context, std::size_t index,
             std::int64_t budget, Transfer transfer, std::function<void(Tile&)> before_release);

  Context& context() const { return context_; }
  const Link& link() const { return link_; }
  bool is_shared() const { return link_.transfer() == Transfer::shared; }
  Lane& compute() { return compute_; }
  std::size_t index() const { return index_; }
  /// Compiles it at the first call.
  PieceCopier& copier();
  /// For the compute lane's tasks, which must end with it idle. Makes it at the first call.
  cl_command_queue second_compute_queue();

  std::int64_t budget() const { return budget_; }
  /// Frees windows and tiles as far as a lower budget needs. It must cover committed_bytes().
  void set_budget(std::int64_t budget);
  /// The part of the budget that is for neither windows nor tiles.
  std::int64_t committed_bytes() const { return link_.device_bytes() + lent_bytes_; }
  /// The host's blocks that are in the cache.
  std::int64_t borrowed_bytes() const { return is_shared() ? cache_.bytes() : 0; }

  // Windows and slots are reserved only while the device is idle. Each of these four may throw
  // DeviceMemoryError.

  void reserve_windows(std::int64_t count, std::int64_t bytes);
  /// Grows the cache by `count` free slots of that size, or as near as the budget allows. Slots of
  /// other sizes make way, and so do the windows if there would be fewer than `least` in all.
  void reserve_slots(std::int64_t slot_bytes, std::int64_t count, std::int64_t least);
  /// One window of at least that size, and slots of several sizes. The budget must cover the window
  /// and least_bytes(). What earlier passes have left stays if it can, so that passes which
  /// alternate soon allocate nothing.
  void reserve_mixed(std::int64_t window_bytes, const SlotNeeds& needs);
  /// A buffer outside the cache, which counts against the budget until end_loan().
  Memory lend(std::int64_t bytes);
  /// A buffer that is given back serves the next loan of its size, while the budget has room for
  /// it.
  void end_loan(std::int64_t bytes, Memory memory = {});

  std::span<const Memory> windows() const { return windows_; }

  bool holds(const Tile& tile) const { return cache_.block_of(tile) != nullptr; }
  std::int64_t bytes_held_for(const Tile& tile) const { return cache_.bytes_held_for(tile); }
  /// Chooses among the sizes of reserve_mixed().
  void use_slots_of(std::int64_t bytes) { slot_bytes_ = bytes; }
  /// Here and below, a slot has the size that was last reserved or chosen. A narrower tile fills
  /// only part.
  bool has_free_slot() const;

  /// Pins the tile if it is here, and counts that as a hit.
  std::optional<Pin> find(const Tile& tile);
  /// Evicts until a slot is free, as the next two need. False if every slot is pinned.
  bool make_room();
  /// Pins the tile, and starts bringing its cells from the host's block.
  Pin upload(Tile& tile, const BlockRef& on_host);
  /// Pins `block`, or else a free slot, for a tile. A shared cache must be given a host's block.
  Pin insert(Tile& tile, BlockRef block = nullptr);
  /// Starts bringing a tile that is here down to a block from `allocate`, and returns that. A
  /// shared cache returns its own.
  BlockRef download(const Tile& tile, const std::function<BlockRef()>& allocate);
  void release(Tile& tile);
  void evict_from(const Memory& memory);
  /// Takes the tile off the device, because nothing will read it again.
  void forget(const Tile& tile) { cache_.erase(tile); }
  void drop_spoiled() { cache_.drop_spoiled(); }

  /// Adds a ticket for the end of each lane's work.
  void mark(Tickets& tickets);

  void count_launch(std::int64_t cells);
  DeviceStatistics statistics() const;

  /// What tuning has found, by kernel. It is kept so that bands stay where they are from run to
  /// run.
  std::map<std::string, std::string> tunings;
  std::int64_t largest_leased_slot = 0;

 private:
  std::int64_t spare_bytes() const;
  bool evict(Tile* victim);
  /// Adds free slots, as far as the budget has bytes to spare.
  void add_slots(std::int64_t slot_bytes, std::int64_t count, std::int64_t slab_bytes);
  void secure_slots(const std::map<std::int64_t, std::int64_t>& counts);
  /// Frees the buffers that were given back, unless they fit beside that many more bytes.
  void drop_returned_for(std::int64_t bytes);
  Memory allocate(std::int64_t bytes);

  void shrink_cache_for(std::int64_t bytes);
  void free_slab(const BlockPool::Slab& slab);

  void note_peak();

  Context& context_;
  std::size_t index_;
  std::function<void(Tile&)> before_release_;
  std::int64_t budget_;
  Link link_;
  std::optional<PieceCopier> copier_;
  std::vector<Memory> windows_;
  std::int64_t window_bytes_ = 0;
  std::int64_t lent_bytes_ = 0;
  std::multimap<std::int64_t, Memory> returned_;
  std::int64_t returned_bytes_ = 0;
  std::int64_t slot_bytes_ = 0;
  BlockPool pool_;
  TileCache cache_;
  DeviceStatistics statistics_;
  cl::Queue second_compute_queue_;
  Lane upload_;
  Lane compute_;
  Lane download_;
};

}  // namespace chunkrun
