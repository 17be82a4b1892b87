#pragma once

#include <span>

#include "host_tier.hpp"
#include "tile_cache.hpp"

namespace chunkrun {

/// One device's memory, which is window buffers and a cache of tiles within one budget, and the
/// lanes of its three queues.
///
/// With Transfer::shared, the cache holds the host's own blocks and nothing is copied.
class DeviceTier {
 public:
  using Pin = TileCache::Pin;

  DeviceTier(Failure& failure, const Context& context, Link& link, HostTier& host,
             std::int64_t budget);

  std::int64_t budget() const { return budget_; }
  /// The part of the budget that is for neither windows nor tiles.
  std::int64_t link_bytes() const { return link_.device_bytes(); }
  void lower_budget(std::int64_t budget) { budget_ = budget; }

  /// Makes room for the plan's window buffers and allocates them. No task may be using the old
  /// ones. Throws DeviceMemoryError.
  void reserve_windows(const Plan& plan);
  std::span<const Memory> windows() const { return windows_; }

  /// Grows the cache to `count` slots of that size, or as near as the budget allows, giving up
  /// slots of other sizes for them. Throws DeviceMemoryError.
  void reserve_slots(std::int64_t slot_bytes, std::int64_t count);

  bool holds(const Tile& tile) const { return cache_.block_of(tile) != nullptr; }
  bool has_free_slot(std::int64_t slot_bytes) const;

  /// Pins the tile on the device, starting its upload if need be. Empty if every slot is pinned.
  std::optional<Pin> fetch(Tile& tile);

  /// Pins a slot for a tile that is about to be computed. Empty if every slot is pinned.
  std::optional<Pin> place(Tile& tile);

  /// Starts a download if the device has the tile's only copy.
  void copy_to_host(Tile& tile);
  /// Takes the tile off the device, after copy_to_host().
  void release(Tile& tile);
  /// Takes the tile off the device, because nothing will read it again.
  void forget(const Tile& tile) { cache_.erase(tile); }

  Lane& compute() { return compute_; }

  /// Adds a ticket for a marker on each queue.
  void mark(Tickets& tickets);

  void count_launch(std::int64_t cells);
  DeviceStatistics statistics() const;

 private:
  bool is_shared() const { return link_.transfer() == Transfer::shared; }
  std::int64_t spare_bytes() const;
  bool evict_one();
  bool make_room(std::int64_t slot_bytes);
  void free_slab(const BlockPool::Slab& slab);
  Pin insert(Tile& tile, BlockRef block);
  void note_peak();

  const Context& context_;
  Link& link_;
  HostTier& host_;
  std::int64_t budget_;
  std::vector<Memory> windows_;
  std::int64_t window_bytes_ = 0;
  BlockPool pool_;
  TileCache cache_;
  DeviceStatistics statistics_;
  Lane upload_;
  Lane compute_;
  Lane download_;
};

}  // namespace chunkrun
