#pragma once

#include <chunkrun/paging/visit.hpp>
#include <cstddef>

namespace chunkrun::algorithms {

/// The place of a cell in a Frame, of a rim cell in Rims, or of a node in a graph.
using Index = std::uint32_t;
inline constexpr Index no_index = UINT32_MAX;

/// A tile in an array that has a ring of one cell round it. Rows and columns are the tile's own, so
/// the ring starts at -1.
struct Frame {
  std::size_t tile = 0;
  Box box;

  std::int64_t rows() const { return box.rows(); }
  std::int64_t cols() const { return box.cols(); }
  std::int64_t pitch() const { return cols() + 2; }
  std::size_t size() const { return static_cast<std::size_t>((rows() + 2) * pitch()); }
  Index at(std::int64_t row, std::int64_t col) const {
    return static_cast<Index>((row + 1) * pitch() + col + 1);
  }
  /// What to add to an index, modulo 2^32, to take that step.
  Index offset(Shape step) const { return static_cast<Index>(step.rows * pitch() + step.cols); }

  /// Calls `visit(row, col)` for each cell of the ring.
  template <class Visit>
  void for_ring(Visit visit) const {
    for_border(Box::of(box.shape()).grown({1, 1}), visit);
  }

  template <class Visit>
  static void for_border(const Box& box, Visit visit) {
    const auto along_row = [&](std::int64_t row) {
      for (std::int64_t col = box.left; col < box.right; ++col) visit(row, col);
    };
    const auto along_col = [&](std::int64_t col) {
      for (std::int64_t row = box.top + 1; row < box.bottom - 1; ++row) visit(row, col);
    };
    along_row(box.top);
    if (box.rows() > 1) along_row(box.bottom - 1);
    along_col(box.left);
    if (box.cols() > 1) along_col(box.right - 1);
  }
};

/// Numbers the cells on the rims of a grid's tiles. Every tile has as many slots, and leaves some
/// unused.
class Rims {
 public:
  Rims(Shape grid, Shape tile, Wraps wraps)
      : grid_(grid),
        wraps_(wraps),
        tile_{std::min(tile.rows, grid.rows), std::min(tile.cols, grid.cols)},
        counts_{ceil_div(grid.rows, tile_.rows), ceil_div(grid.cols, tile_.cols)} {}

  Shape grid() const { return grid_; }
  Wraps wraps() const { return wraps_; }
  Shape tile() const { return tile_; }
  Shape tile_counts() const { return counts_; }
  std::size_t tile_count() const { return static_cast<std::size_t>(counts_.cells()); }
  std::size_t slots_in_tile() const {
    return static_cast<std::size_t>(2 * (tile_.rows + tile_.cols));
  }
  std::size_t size() const { return tile_count() * slots_in_tile(); }
  std::size_t tile_of(Index slot) const { return slot / slots_in_tile(); }

  Frame frame(std::size_t tile) const {
    const auto index = static_cast<std::int64_t>(tile);
    return frame_at(index / counts_.cols, index % counts_.cols);
  }

  /// Calls `visit(slot, row, col)` for each cell of the tile's rim.
  template <class Visit>
  void for_rim(const Frame& frame, Visit visit) const {
    Frame::for_border(Box::of(frame.box.shape()), [&](std::int64_t row, std::int64_t col) {
      visit(slot_in(frame, row, col), row, col);
    });
  }

  /// Calls `visit(slot, index)` for each cell of the ring that is in the grid.
  template <class Visit>
  void for_ring(const Frame& frame, Visit visit) const {
    frame.for_ring([&](std::int64_t row, std::int64_t col) {
      if (const Index beside = slot_beside(frame, row, col); beside != no_index)
        visit(beside, frame.at(row, col));
    });
  }

  /// Calls `visit(slot, is_diagonal)` for each neighbour of a rim cell that is in the ring.
  template <class Visit>
  void for_neighbours(const Frame& frame, std::int64_t row, std::int64_t col, Visit visit) const {
    for (std::int64_t r = row - 1; r <= row + 1; ++r) {
      for (std::int64_t c = col - 1; c <= col + 1; ++c) {
        if (r < 0 || r >= frame.rows() || c < 0 || c >= frame.cols())
          visit(slot_beside(frame, r, c), r != row && c != col);
      }
    }
  }

  /// Calls `visit(slot, other, is_diagonal)` once for each pair of neighbours across a rim.
  /// `other` is no_index for a neighbour outside the grid.
  template <class Visit>
  void for_pairs(Visit visit) const {
    for (std::size_t tile = 0; tile < tile_count(); ++tile) {
      const Frame own = frame(tile);
      for_rim(own, [&](Index slot, std::int64_t row, std::int64_t col) {
        for_neighbours(own, row, col, [&](Index other, bool is_diagonal) {
          if (slot < other) visit(slot, other, is_diagonal);
        });
      });
    }
  }

 private:
  Index slot_in(const Frame& frame, std::int64_t row, std::int64_t col) const {
    std::int64_t place = 2 * tile_.cols + (col == 0 ? 0 : tile_.rows) + row;
    if (row == 0 || row == frame.rows() - 1) place = (row == 0 ? 0 : tile_.cols) + col;
    return static_cast<Index>(frame.tile * slots_in_tile()) + static_cast<Index>(place);
  }

  Frame frame_at(std::int64_t down, std::int64_t across) const {
    return {static_cast<std::size_t>(down * counts_.cols + across),
            Box::of(tile_).moved({down * tile_.rows, across * tile_.cols}).clipped(Box::of(grid_))};
  }

  // Of a cell in the frame's ring. It is no_index beyond an edge that does not wrap.
  Index slot_beside(const Frame& frame, std::int64_t row, std::int64_t col) const {
    const auto wrapped = [](std::int64_t place, std::int64_t length, bool wraps) {
      if (place < 0) return wraps ? length - 1 : -1;
      return place < length ? place : wraps ? 0 : -1;
    };
    row = wrapped(frame.box.top + row, grid_.rows, wraps_.rows);
    col = wrapped(frame.box.left + col, grid_.cols, wraps_.cols);
    if (row < 0 || col < 0) return no_index;
    const Frame other = frame_at(row / tile_.rows, col / tile_.cols);
    return slot_in(other, row - other.box.top, col - other.box.left);
  }

  Shape grid_;
  Wraps wraps_;
  Shape tile_;
  Shape counts_;
};

}  // namespace chunkrun::algorithms
