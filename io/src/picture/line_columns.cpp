#include "picture/line_columns.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace chunkrun {

Extent Extent::around(double least, double most) {
  constexpr double largest = std::numeric_limits<double>::max();
  const double size = std::max(std::abs(least), std::abs(most));
  // Ticks need a few hundred roundings between them.
  const double margin =
      least == most ? (size > 0 ? size / 20 : 1) : std::max(most / 25 - least / 25, size * 2e-14);
  const double safe = std::max(margin, 1e-300);
  return {std::max(least - safe, -largest), std::min(most + safe, largest)};
}

void LineColumns::add(Point point) {
  const bool is_gap = !std::isfinite(point.y);
  const bool is_joined = !std::exchange(is_after_gap_, is_gap);
  if (is_gap) return;
  const auto pixel = static_cast<std::int64_t>(x_.share_of(point.x) * static_cast<double>(pixels_));
  if (std::exchange(last_pixel_, pixel) != pixel) {
    columns_.push_back({point, point, point, point, is_joined});
    return;
  }
  Column& column = columns_.back();
  column.last = point;
  if (point.y < column.lowest.y) column.lowest = point;
  if (point.y > column.highest.y) column.highest = point;
}

Extent LineColumns::y() const {
  if (columns_.empty()) return {};
  double least = columns_.front().lowest.y;
  double most = least;
  for (const Column& column : columns_) {
    least = std::min(least, column.lowest.y);
    most = std::max(most, column.highest.y);
  }
  return Extent::around(least, most);
}

}  // namespace chunkrun
