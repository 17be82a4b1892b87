#include "dataset/selection.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>

namespace chunkrun {

Selection all_of(const Sides& sides) {
  Selection selection;
  for (const std::int64_t side : sides) selection.push_back({0, side});
  return selection;
}

Selection ascending(Selection selection) {
  for (AxisRange& range : selection) {
    if (range.step > 0) continue;
    range.start = range.at(range.count - 1);
    range.step = -range.step;
  }
  return selection;
}

AxisRange part_of(const AxisRange& range, std::int64_t first, std::int64_t count) {
  return {range.at(first), count, range.step, range.is_dropped};
}

std::vector<std::size_t> kept_axes(const Selection& selection) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < selection.size(); ++axis) {
    if (!selection[axis].is_dropped) axes.push_back(axis);
  }
  return axes;
}

Sides counts_of(const Selection& selection) {
  Sides counts;
  for (const AxisRange& range : selection) counts.push_back(range.count);
  return counts;
}

std::int64_t product_of(const Sides& sides) {
  std::int64_t product = 1;
  for (const std::int64_t side : sides) {
    if (__builtin_mul_overflow(product, side, &product))
      product = std::numeric_limits<std::int64_t>::max();
  }
  return product;
}

Sides strides_of(const Sides& sides) {
  Sides strides(sides.size(), 1);
  for (std::size_t axis = sides.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * sides[axis - 1];
  return strides;
}

bool advance(Sides& index, const Sides& sides) {
  for (std::size_t axis = index.size(); axis > 0; --axis) {
    if (++index[axis - 1] < sides[axis - 1]) return true;
    index[axis - 1] = 0;
  }
  return false;
}

std::string format_selection(const Selection& selection) {
  std::vector<std::string> parts;
  for (const AxisRange& range : selection) {
    std::string& part = parts.emplace_back(std::to_string(range.start));
    if (range.count == 1) continue;
    part += fmt::format(":{}", range.at(range.count - 1) + 1);
    if (range.step != 1) part += fmt::format(":{}", range.step);
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

}  // namespace chunkrun
