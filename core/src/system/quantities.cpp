#include <fmt/format.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>

namespace chunkrun {
namespace {

std::optional<double> bytes_in_unit(const std::string& unit, std::int64_t whole) {
  if (unit.empty() || unit == "b") return 1;
  if (unit == "%") return static_cast<double>(whole) / 100;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) {
    return std::nullopt;
  }
  return std::pow(1024.0, power + 1);
}

}  // namespace

std::int64_t parse_size(std::string_view text, std::int64_t whole) {
  const std::string_view size = trimmed(text);
  const std::size_t digits = std::min(size.find_first_not_of("0123456789."), size.size());
  const std::string unit = lower_case(trimmed(size.substr(digits)));
  const std::optional<double> number = parse_real(size.substr(0, digits));
  const std::optional<double> factor = bytes_in_unit(unit, whole);
  if (!number || !factor || *number * *factor > 0x1p62 || (unit == "%" && *number > 100)) {
    throw UsageError(
        fmt::format("{} is not a size. Write it like 512K, 64MiB, 1.5G or 80%.", quote(text)));
  }
  return static_cast<std::int64_t>(*number * *factor);
}

Shape parse_shape(std::string_view text) {
  const std::string lower = lower_case(text);
  const std::vector<std::string_view> parts = split(lower, 'x');
  const Shape shape{parse_integer(parts.front()).value_or(0),
                    parse_integer(parts.back()).value_or(0)};
  if (parts.size() > 2 || shape.rows < 1 || shape.cols < 1) {
    throw UsageError(fmt::format(
        "{} is not a shape. Write positive rows and columns, like 512x1024.", quote(text)));
  }
  if (shape.rows > max_grid_side / shape.cols)
    throw UsageError(fmt::format("the shape {} is past the limit of 2^40 cells.", quote(text)));
  return shape;
}

std::string format_size(std::int64_t bytes) {
  if (bytes < kibibyte) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fmt::format("{:g} {}", std::ceil(value * 10) / 10, units.at(unit));
}

std::string format_shape(Shape shape) {
  return fmt::format("{}x{}", shape.rows, shape.cols);
}

}  // namespace chunkrun
