#pragma once

#include <chunkrun/core/geometry.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace chunkrun {

/// The most columns that a volume may have.
inline constexpr std::int64_t max_depth = std::int64_t{1} << 28;

/// The sides of a 2D grid or of a volume.
///
/// A manager cuts a volume along its first two axes only. It sees a grid of planes x rows, whose
/// cells are **lines** of `depth` numbers, so a Box of it is a slab in C order.
struct GridSize {
  Shape shape;  ///< Of one plane.
  std::optional<std::int64_t> planes;

  /// What a grid of such lines stands for. With a depth of 1 it is taken for a 2D grid.
  static constexpr GridSize of_lines(Shape lines, std::int64_t depth) {
    return depth == 1 ? GridSize{lines, std::nullopt} : GridSize{{lines.cols, depth}, lines.rows};
  }
  /// Reads `RxC`, `PxRxC`, or one number for a square. Throws UsageError.
  static GridSize parse(std::string_view text);

  /// The manager's grid, and the numbers in each of its cells.
  constexpr Shape lines() const { return planes ? Shape{*planes, shape.rows} : shape; }
  constexpr std::int64_t depth() const { return planes ? shape.cols : 1; }
  constexpr std::int64_t cells() const { return planes.value_or(1) * shape.cells(); }
  /// Two or three, planes first.
  std::vector<std::int64_t> sides() const;
  /// For example "40x1201x2401".
  std::string text() const;
  bool operator==(const GridSize&) const = default;
};

}  // namespace chunkrun
