#pragma once

#include <chunkrun/core/geometry.hpp>
#include <cstddef>
#include <vector>

namespace chunkrun {

/// The part of a region that one tile supplies.
struct Piece {
  std::size_t tile = 0;
  Box in_tile;    ///< Relative to the tile's top left cell.
  Box in_region;  ///< Relative to the region's top left cell.
};

/// A grid cut into equal tiles, numbered row by row. The last row and column may be ragged.
class Tiling {
 public:
  /// Throws UsageError if the grid is empty or past the limits, or has too many tiles.
  Tiling(Shape grid, Shape tile);

  Shape grid() const { return grid_; }
  /// The shape of a whole tile, which is never larger than the grid.
  Shape tile() const { return tile_; }
  /// How many tiles there are down and across.
  Shape counts() const { return counts_; }
  std::size_t size() const { return static_cast<std::size_t>(counts_.cells()); }

  Box box(std::size_t tile) const;
  /// The cells of a box that is given in tiles.
  Box cells_of(const Box& tiles) const;

  /// The pieces that make up `region`. Past an edge the grid repeats, at any distance.
  std::vector<Piece> pieces(const Box& region) const;

  bool operator==(const Tiling&) const = default;

 private:
  Shape grid_;
  Shape tile_;
  Shape counts_;
};

/// A tile of about `cells` cells: square, unless the grid is too narrow for that.
Shape tile_of_area(Shape grid, std::int64_t cells);

/// The tile for a device budget: 2^20 cells, or fewer so that a window still spans many tiles,
/// each of several devices gets some, and parts of a small grid can sleep.
/// A volume's has as many numbers, or else is one line.
Shape default_tile(Shape grid, std::int64_t device_budget, std::int64_t device_count = 1,
                   std::int64_t depth = 1);

/// Throws UsageError if a grid of such lines is empty or past the limits.
void check_grid(Shape grid, std::int64_t depth = 1);

}  // namespace chunkrun
