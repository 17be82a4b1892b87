#pragma once

#include <vector>

#include "drainage/compass.hpp"
#include "rims/arena.hpp"
#include "rims/row_order.hpp"

namespace chunkrun::algorithms {

/// Follows courses from tile to tile, to count the cells upstream and to find each one's outlet.
/// Courses are given in their frames, whose rings lead nowhere.
class Rivers {
 public:
  static constexpr std::int64_t work_per_cell = 20;
  static constexpr std::int64_t bytes_per_slot = 28 + RowOrder::bytes_per_slot;

  Rivers(const Rims& rims, const Compass& compass);

  /// Notes where a tile's water leaves it. Different tiles may do so at once.
  void trace(const Frame& frame, std::span<const Course> courses, Arena arena);
  /// To be called once every tile is traced. Returns the number of outlets.
  std::int64_t connect();
  /// Writes the tile's cells, with NaN where they are missing. Either span may be empty.
  void finish(const Frame& frame, std::span<const Course> courses, std::span<double> accumulation,
              std::span<double> basins, Arena arena) const;

 private:
  std::span<Index> forest_of(const Frame& frame, std::span<const Course> courses,
                             Arena& arena) const;

  const Rims& rims_;
  const Compass& compass_;
  RowOrder order_;
  // By slot: the first cell of another tile that its water reaches, or else itself; the cells that
  // drain into it from other tiles; and the mark of its outlet.
  std::vector<Index> next_;
  std::vector<std::int64_t> inflows_;
  std::vector<RowOrder::Mark> outlets_;
};

}  // namespace chunkrun::algorithms
