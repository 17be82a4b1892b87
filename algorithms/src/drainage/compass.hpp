#pragma once

#include <array>
#include <chunkrun/algorithms/drain.hpp>

#include "rims/arena.hpp"
#include "rims/rims.hpp"

namespace chunkrun::algorithms {

/// Where a cell's water goes. From 0 to 7 it is a neighbour, clockwise from the east.
using Course = std::uint8_t;
inline constexpr Course outlet_course = 8;
inline constexpr Course missing_course = 9;
/// For a cell with no lower neighbour that is no outlet, until its flat has been routed.
inline constexpr Course flat_course = 10;

/// A tile's courses in a frame from the arena. Its ring has missing_course.
std::span<Course> framed(const Frame& frame, std::span<const Course> cells, Arena& arena);
void unframe(const Frame& frame, std::span<const Course> courses, std::span<Course> cells);

/// Where a grid's north is, and how long its cells are.
class Compass {
 public:
  Compass(CellGeometry geometry, std::optional<CellSize> size);

  /// By course, as rows and columns.
  const std::array<Shape, 8>& steps() const { return steps_; }
  /// The same as offsets in a frame. The courses that lead nowhere have 0.
  std::array<Index, flat_course> offsets(const Frame& frame) const;

  /// Whether the sizes of cells can differ along a row. Otherwise they can down a column.
  bool is_transposed() const { return is_transposed_; }
  /// At that place along y, or the nearest one in the grid.
  CellSize size_at(std::int64_t place) const;

 private:
  bool is_transposed_;
  std::vector<double> eastwards_;
  std::vector<double> northwards_;
  std::array<Shape, 8> steps_;
};

}  // namespace chunkrun::algorithms
