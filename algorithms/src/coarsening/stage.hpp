#pragma once

#include <chunkrun/algorithms/coarsen.hpp>
#include <chunkrun/paging/map.hpp>

namespace chunkrun::algorithms {

/// How one stage shortens an axis. Each block is cut into parts, and each part becomes a cell. The
/// parts depend on the block alone, so no schedule changes the order of a sum.
struct Cuts {
  /// This bounds the cells that one result needs, and the work of one work-item.
  static constexpr std::int64_t longest_part = 32;

  std::int64_t side = 0;
  std::int64_t block = 1;
  std::int64_t parts = ceil_div(block, longest_part);
  std::int64_t length = ceil_div(block, parts);

  std::int64_t new_side() const { return side / block * parts + ceil_div(side % block, length); }
  /// The first cell of a part, or the side if it is past the last.
  std::int64_t start_of(std::int64_t part) const {
    return std::min(part / parts * block + part % parts * length, side);
  }
  Cuts next() const { return {new_side(), parts}; }
};

/// One map of a coarsening. Sums that are not whole yet go on with a grid of their counts.
struct Stage {
  Cuts rows;
  Cuts cols;
  BlockFold with = BlockFold::mean;
  /// Of the cells that it reads.
  ElementType type = ElementType::float32;
  /// A value or a running sum of this size or more makes the map's one total other than 0.
  double limit = 0;
  bool is_first = true;

  bool adds() const { return with == BlockFold::mean || with == BlockFold::sum; }
  bool is_last() const { return rows.parts == 1 && cols.parts == 1; }
  Shape new_shape() const { return {rows.new_side(), cols.new_side()}; }
  ElementType new_type() const { return adds() ? ElementType::float64 : type; }
  Stage next() const { return {rows.next(), cols.next(), with, new_type(), limit, false}; }

  Box box_for(const Box& tile) const {
    return {rows.start_of(tile.top), cols.start_of(tile.left), rows.start_of(tile.bottom),
            cols.start_of(tile.right)};
  }

  MapKernel compile(Context& context) const;
};

}  // namespace chunkrun::algorithms
