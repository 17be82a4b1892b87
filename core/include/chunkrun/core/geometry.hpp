#pragma once

#include <algorithm>
#include <cstdint>

namespace chunkrun {

/// For `value >= 0` and `divisor > 0`.
constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

constexpr std::int64_t round_down(std::int64_t value, std::int64_t multiple) {
  return value / multiple * multiple;
}

/// The longest side that a grid may have. It keeps byte counts within 64 bits.
inline constexpr std::int64_t max_grid_side = std::int64_t{1} << 40;
inline constexpr std::int64_t max_grid_cells = std::int64_t{1} << 48;

/// A size or a distance in cells, rows first.
struct Shape {
  std::int64_t rows = 0;
  std::int64_t cols = 0;

  constexpr std::int64_t cells() const { return rows * cols; }
  constexpr Shape operator*(std::int64_t factor) const { return {rows * factor, cols * factor}; }
  bool operator==(const Shape&) const = default;
};

/// The half-open rectangle [top, bottom) x [left, right).
struct Box {
  std::int64_t top = 0;
  std::int64_t left = 0;
  std::int64_t bottom = 0;
  std::int64_t right = 0;

  static constexpr Box of(Shape shape) { return {0, 0, shape.rows, shape.cols}; }

  constexpr std::int64_t rows() const { return bottom - top; }
  constexpr std::int64_t cols() const { return right - left; }
  constexpr Shape shape() const { return {rows(), cols()}; }
  constexpr bool empty() const { return rows() <= 0 || cols() <= 0; }
  constexpr std::int64_t cells() const { return empty() ? 0 : rows() * cols(); }

  /// This box with `margin` added on all four sides.
  constexpr Box grown(Shape margin) const {
    return {top - margin.rows, left - margin.cols, bottom + margin.rows, right + margin.cols};
  }

  constexpr Box clipped(const Box& limit) const {
    return {std::max(top, limit.top), std::max(left, limit.left), std::min(bottom, limit.bottom),
            std::min(right, limit.right)};
  }

  constexpr Box moved(Shape by) const {
    return {top + by.rows, left + by.cols, bottom + by.rows, right + by.cols};
  }

  /// This box in coordinates whose origin is the top left cell of `frame`.
  constexpr Box relative_to(const Box& frame) const {
    return {top - frame.top, left - frame.left, bottom - frame.top, right - frame.left};
  }

  /// Where this box starts, in cells, in an array whose rows are `pitch` cells apart.
  constexpr std::int64_t offset(std::int64_t pitch) const { return top * pitch + left; }

  bool operator==(const Box&) const = default;
};

}  // namespace chunkrun
