#pragma once

#include "mapping/map_request.hpp"

namespace chunkrun {

/// Where the cells of an input's box come from. Places are relative to the box.
struct Supply {
  Shape shape;
  std::vector<Piece> pieces;
  std::vector<Box> outside;
};

Supply supply_of(const MapRequest::Input& input, const Box& box);

/// The order of a map's tiles, and the memory that they take on a device.
class MapPlan {
 public:
  struct Turn {
    std::size_t tile = 0;
    std::size_t device = 0;
    /// Whether it is the first or the last of that device's.
    bool is_first = false;
    bool is_last = false;
    /// For each input.
    std::vector<Box> boxes;
  };

  /// Throws UsageError if an input needs an empty or a vast box.
  MapPlan(Store& store, const MapRequest& request);

  /// Each device takes a band of tiles, and the devices take turns.
  const std::vector<Turn>& turns() const { return turns_; }

  /// Where an input is gathered in the device's window, in bytes. It is empty if each of its boxes
  /// is a tile that the kernel can read where it lies.
  std::optional<std::int64_t> offset_of(std::size_t input) const { return offsets_[input]; }
  std::int64_t work_offset() const { return work_offset_; }
  /// The totals are at its start.
  std::int64_t window_bytes() const { return window_bytes_; }

  /// Gives each device its window and slots. Throws BudgetError.
  void reserve() const;

  /// How many inputs' pieces will be taken from each tile of a grid that is consumed.
  std::map<GridState*, std::vector<std::int64_t>> count_uses() const;

 private:
  void list_turns();
  bool lies_in_place(std::size_t index) const;
  SlotNeeds slot_needs(const DeviceTier& device) const;

  Store& store_;
  const MapRequest& request_;
  std::vector<Turn> turns_;
  std::vector<std::optional<std::int64_t>> offsets_;
  std::int64_t work_offset_ = 0;
  std::int64_t window_bytes_ = 0;
};

/// The size of the slot that a tile takes there. A CPU borrows the host's block, however large.
std::int64_t slot_on(Store& store, const DeviceTier& device, const Tile& tile);

}  // namespace chunkrun
