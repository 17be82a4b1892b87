#include "drainage/descent.hpp"

#include <cmath>

namespace chunkrun::algorithms {
namespace {

// From each cell of a row to its neighbours.
struct Distances {
  std::span<double> east_west;
  std::span<double> north_south;
  std::span<double> diagonal;

  void set(std::size_t first, std::size_t count, CellSize size) const {
    std::ranges::fill(east_west.subspan(first, count), size.east_west);
    std::ranges::fill(north_south.subspan(first, count), size.north_south);
    std::ranges::fill(diagonal.subspan(first, count), std::hypot(size.east_west, size.north_south));
  }
};

// The best course so far from each cell of a row, and its slope. These loops have no branches, and
// hold courses as reals, so that they are vectorised.
struct Steepest {
  std::span<double> slopes;
  std::span<double> courses;

  void clear() const {
    std::ranges::fill(slopes, -1);
    std::ranges::fill(courses, flat_course);
  }

  // Among neighbours at one distance the lowest is the steepest, so they share a division.
  template <class Real, class... Courses>
  void consider(const Real* __restrict heights, const std::array<std::int64_t, 8> offsets,
                const double* __restrict distances, Courses... choices) const {
    double* __restrict const steepest = slopes.data();
    double* __restrict const best = courses.data();
    const std::int64_t cols = std::ssize(slopes);
    for (std::int64_t col = 0; col < cols; ++col) {
      const Real own = heights[col];
      Real lowest = own;
      Real chosen = 0;
      const auto look = [&](int course) {
        const Real height = heights[col + offsets[static_cast<std::size_t>(course)]];
        chosen = height < lowest ? static_cast<Real>(course) : chosen;
        lowest = height < lowest ? height : lowest;
      };
      (look(choices), ...);
      const double drop = static_cast<double>(own) - lowest;
      const double slope = drop / distances[col];
      const double course = chosen;
      const double old_slope = steepest[col];
      const double old_course = best[col];
      const bool wins =
          (drop > 0) & ((slope > old_slope) | ((slope == old_slope) & (course < old_course)));
      best[col] = wins ? course : old_course;
      steepest[col] = wins ? slope : old_slope;
    }
  }

  template <class Real>
  void write(const Real* __restrict heights, std::int64_t pitch, Course* __restrict written) const {
    const double* __restrict const best = courses.data();
    const std::int64_t cols = std::ssize(courses);
    for (std::int64_t col = 0; col < cols; ++col) {
      int is_on_shore = 0;
      for (const std::int64_t offset : {std::int64_t{1}, pitch - 1, pitch, pitch + 1})
        is_on_shore |= std::isunordered(heights[col + offset], heights[col - offset]) ? 1 : 0;
      const int descent = static_cast<int>(best[col]);
      const int course = ((descent == flat_course) & is_on_shore) != 0 ? outlet_course : descent;
      written[col] = static_cast<Course>(std::isnan(heights[col]) ? missing_course : course);
    }
  }
};

}  // namespace

template <class Real>
void find_descents(const Frame& frame, const Compass& compass, std::span<const Real> heights,
                   std::span<Course> courses, Arena arena) {
  const auto cols = static_cast<std::size_t>(frame.pitch());
  const std::int64_t pitch = frame.pitch() + 2;
  const Distances distances{arena.take<double>(cols), arena.take<double>(cols),
                            arena.take<double>(cols)};
  const Steepest steepest{arena.take<double>(cols), arena.take<double>(cols)};
  std::array<std::int64_t, 8> offsets{};
  std::ranges::transform(compass.steps(), offsets.begin(),
                         [&](Shape step) { return step.rows * pitch + step.cols; });
  for (std::size_t col = 0; compass.is_transposed() && col < cols; ++col)
    distances.set(col, 1, compass.size_at(frame.box.left - 1 + static_cast<std::int64_t>(col)));
  for (std::int64_t row = -1; row <= frame.rows(); ++row) {
    if (!compass.is_transposed()) distances.set(0, cols, compass.size_at(frame.box.top + row));
    const Real* const first = heights.data() + (row + 2) * pitch + 1;
    steepest.clear();
    steepest.consider(first, offsets, distances.east_west.data(), 0, 4);
    steepest.consider(first, offsets, distances.north_south.data(), 2, 6);
    steepest.consider(first, offsets, distances.diagonal.data(), 1, 3, 5, 7);
    steepest.write(first, pitch, &courses[frame.at(row, -1)]);
  }
}

template void find_descents(const Frame&, const Compass&, std::span<const float>, std::span<Course>,
                            Arena);
template void find_descents(const Frame&, const Compass&, std::span<const double>,
                            std::span<Course>, Arena);

}  // namespace chunkrun::algorithms
