#pragma once

#include <numeric>
#include <vector>

#include "rims/rims.hpp"

namespace chunkrun::algorithms {

/// Numbers cells that the tiles find separately, from 1 in the grid's row order. It counts them in
/// each row of each tile.
class RowOrder {
 public:
  /// Stands for a cell until the numbers are known. Marks rise in row order.
  using Mark = std::int64_t;
  static constexpr std::int64_t bytes_per_slot = 4;

  explicit RowOrder(const Rims& rims)
      : width_(rims.tile().cols),
        across_(rims.tile_counts().cols),
        counts_(static_cast<std::size_t>(rims.grid().rows * across_)) {}

  /// The mark of the first cell that is found in that row of the tile. The others follow it.
  Mark first_mark(const Frame& frame, std::int64_t row) const {
    return (frame.box.top + row) * across_ * width_ + frame.box.left;
  }
  Mark first_mark_beside(Mark mark) const { return round_down(mark, width_); }

  /// Counts cells in the row and tile of that mark. Different tiles may do so at once.
  void add(Mark mark, std::int64_t count) { counts_[place_of(mark)] += count; }

  /// Ends the counting, and returns the total.
  std::int64_t finish() {
    const std::int64_t last = counts_.back();
    std::exclusive_scan(counts_.begin(), counts_.end(), counts_.begin(), std::int64_t{0});
    return counts_.back() + last;
  }

  std::int64_t number_of(Mark mark) const { return counts_[place_of(mark)] + mark % width_ + 1; }

 private:
  std::size_t place_of(Mark mark) const { return static_cast<std::size_t>(mark / width_); }

  std::int64_t width_;
  std::int64_t across_;
  std::vector<std::int64_t> counts_;
};

}  // namespace chunkrun::algorithms
