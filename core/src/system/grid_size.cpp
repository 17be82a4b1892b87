#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/grid_size.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun {

GridSize GridSize::parse(std::string_view text) {
  const std::string lower = lower_case(text);
  const std::vector<std::string_view> parts = split(lower, 'x');
  if (parts.size() < 3) return {parse_shape(text), std::nullopt};
  const auto side = [&](std::size_t axis) { return parse_integer(parts[axis]).value_or(0); };
  if (parts.size() > 3 || std::min({side(0), side(1), side(2)}) < 1) {
    throw UsageError(fmt::format(
        "{} is not a volume's size. Write positive planes, rows and columns, like 64x512x1024.",
        quote(text)));
  }
  if (side(0) > max_grid_side / side(1) / side(2))
    throw UsageError(fmt::format("the size {} is past the limit of 2^40 cells.", quote(text)));
  return {{side(1), side(2)}, side(0)};
}

std::vector<std::int64_t> GridSize::sides() const {
  if (planes) return {*planes, shape.rows, shape.cols};
  return {shape.rows, shape.cols};
}

std::string GridSize::text() const {
  return fmt::format("{}", fmt::join(sides(), "x"));
}

}  // namespace chunkrun
