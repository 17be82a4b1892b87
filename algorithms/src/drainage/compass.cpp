#include "drainage/compass.hpp"

#include <cmath>

namespace chunkrun::algorithms {

std::span<Course> framed(const Frame& frame, std::span<const Course> cells, Arena& arena) {
  const std::span<Course> courses = arena.take<Course>(frame.size());
  frame.for_ring(
      [&](std::int64_t row, std::int64_t col) { courses[frame.at(row, col)] = missing_course; });
  for (std::int64_t row = 0; row < frame.rows(); ++row)
    std::copy_n(cells.data() + row * frame.cols(), frame.cols(), &courses[frame.at(row, 0)]);
  return courses;
}

void unframe(const Frame& frame, std::span<const Course> courses, std::span<Course> cells) {
  for (std::int64_t row = 0; row < frame.rows(); ++row)
    std::copy_n(&courses[frame.at(row, 0)], frame.cols(), cells.data() + row * frame.cols());
}

Compass::Compass(CellGeometry geometry, std::optional<CellSize> size)
    : is_transposed_(geometry.is_transposed),
      eastwards_(std::move(is_transposed_ ? geometry.dy : geometry.dx)),
      northwards_(std::move(is_transposed_ ? geometry.dx : geometry.dy)) {
  // Cells at a pole have no width, so the middle one gives the sign.
  const auto sign_of = [](const std::vector<double>& sizes) {
    return std::signbit(sizes[sizes.size() / 2]) ? -1 : 1;
  };
  constexpr std::array east{1, 1, 0, -1, -1, -1, 0, 1};
  constexpr std::array north{0, -1, -1, -1, 0, 1, 1, 1};
  for (std::size_t course = 0; course < steps_.size(); ++course) {
    const int along_x = east[course] * sign_of(eastwards_);
    const int along_y = north[course] * sign_of(northwards_);
    steps_[course] = is_transposed_ ? Shape{along_x, along_y} : Shape{along_y, along_x};
  }
  if (!size) return;
  eastwards_ = {size->east_west};
  northwards_ = {size->north_south};
}

std::array<Index, flat_course> Compass::offsets(const Frame& frame) const {
  std::array<Index, flat_course> all{};
  std::ranges::transform(steps_, all.begin(), [&](Shape step) { return frame.offset(step); });
  return all;
}

CellSize Compass::size_at(std::int64_t place) const {
  const auto length_in = [&](const std::vector<double>& sizes) {
    const std::int64_t nearest = std::clamp<std::int64_t>(place, 0, std::ssize(sizes) - 1);
    return std::abs(sizes[static_cast<std::size_t>(nearest)]);
  };
  return {length_in(eastwards_), length_in(northwards_)};
}

}  // namespace chunkrun::algorithms
