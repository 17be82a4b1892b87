#pragma once

#include "tiers/tiers.hpp"

namespace chunkrun {

/// A rectangle's place on a device, the distance between its rows in cells, and their type.
struct Surface {
  Place place;
  std::int64_t pitch = 0;
  ElementType type = ElementType::float32;
};

/// Collects copies between tiles and a device's buffers, to submit as one task. A cache that is too
/// small for all of their tiles is filled and emptied several times.
class CopyBatch {
 public:
  CopyBatch(Tiers& tiers, DeviceTier& device) : tiers_(tiers), device_(device) {}

  /// Copies `pieces`, which are all of `tile`, to their places in the region at `to`.
  void gather(Tile& tile, std::span<const Piece> pieces, const Surface& to);

  /// Gives `box` of the region at `to`, whose type is a real one, that value.
  void fill(const Surface& to, const Box& box, double value);

  /// Makes the new `tile` from `box` of the region at `from`.
  void scatter(const Surface& from, const Box& box, Tile& tile);

  /// Calls `action` once the copies so far are submitted, and their tiles no longer pinned.
  void then(std::function<void()> action) { actions_.push_back(std::move(action)); }

  void wait_for(const Tickets& tickets) { after_.add(tickets); }

  bool is_empty() const { return copies_.empty(); }
  bool has_pins() const { return !read_.empty() || !written_.empty(); }
  Ticket submit();

 private:
  TileCache::Pin pin(const std::function<std::optional<TileCache::Pin>()>& try_to_pin);

  Tiers& tiers_;
  DeviceTier& device_;
  std::vector<TileCache::Pin> read_;
  std::vector<TileCache::Pin> written_;
  std::vector<PieceCopy> copies_;
  Tickets after_;
  std::vector<std::function<void()>> actions_;
};

/// Submits copies that do not overlap one another. `label` is for the timeline.
Ticket submit_copies(DeviceTier& device, Tickets after, std::vector<PieceCopy> copies,
                     const char* label);

/// Submits one copy into part of a block.
void copy_into(DeviceTier& device, const PieceCopy& copy, Block& block);

/// Pins `fresh`, a new tile with the cells of `tile`, for the caller to change on the compute lane.
/// The cache must have two slots to spare.
TileCache::Pin duplicate(Tiers& tiers, DeviceTier& device, Tile& tile, Tile& fresh);

/// The copy of `from_box` of one surface to the same shape at `to_box` of another. Each cell has
/// `depth` numbers.
PieceCopy piece_copy(const Surface& from, const Box& from_box, const Surface& to, const Box& to_box,
                     std::int64_t depth);

}  // namespace chunkrun
