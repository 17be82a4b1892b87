#pragma once

#include <array>
#include <chunkrun/core/tile_io.hpp>
#include <memory>

namespace chunkrun {

/// How a stored grid is seen in another's order.
struct Turn {
  /// Place i is the stored place `first + i`, or `first - i` if it flips, round the axis's length.
  struct Axis {
    bool flips = false;
    std::int64_t first = 0;

    bool operator==(const Axis&) const = default;
  };

  /// Whether rows are the stored columns.
  bool transposes = false;
  /// For the result's rows, and for its columns.
  std::array<Axis, 2> axes;

  bool operator==(const Turn&) const = default;
};

std::shared_ptr<TileSource> turned(std::shared_ptr<TileSource> source, const Turn& turn);

}  // namespace chunkrun
