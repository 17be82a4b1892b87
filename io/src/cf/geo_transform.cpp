#include "cf/geo_transform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>

#include "cf/cf_decoding.hpp"

namespace chunkrun {
namespace {

bool lies_on(const std::vector<Companion>& companions, const Dimension& axis,
             const CellLine& line) {
  const auto found = std::ranges::find(companions, axis.name, &Companion::name);
  if (found == companions.end() || found->dimensions.size() != 1 || found->texts) return true;
  const auto value_at = [&](std::int64_t place) {
    std::uint64_t stored = 0;
    found->read(place, 1, &stored);
    double value = 0;
    CfDecoding(found->attributes, found->type).decode(&stored, 1, &value);
    return value;
  };
  return line.runs_between(value_at(0), value_at(axis.size - 1), axis.size,
                           std::abs(line.step) / 100);
}

}  // namespace

bool CellLine::runs_between(double first, double last, std::int64_t count, double tolerance) const {
  return std::abs(centre(0) - first) <= tolerance &&
         std::abs(centre(count - 1) - last) <= tolerance;
}

GeoTransform GeoTransform::of(CellLine rows, CellLine cols, bool is_transposed) {
  if (is_transposed) return {rows.edge, 0, rows.step, cols.edge, cols.step, 0};
  return {cols.edge, cols.step, 0, rows.edge, 0, rows.step};
}

bool GeoTransform::is_valid() const {
  return std::isfinite(x) && std::isfinite(y) && std::isnormal(determinant());
}

GeoTransform GeoTransform::sliced(const AxisRange& rows, const AxisRange& cols) const {
  const auto row_step = static_cast<double>(rows.step);
  const auto col_step = static_cast<double>(cols.step);
  const double row = static_cast<double>(rows.start) + (1 - row_step) / 2;
  const double col = static_cast<double>(cols.start) + (1 - col_step) / 2;
  // Adding 0 turns the -0 of a flip into 0.
  return {x + col * x_by_col + row * x_by_row, x_by_col * col_step + 0.0,
          x_by_row * row_step + 0.0,           y + col * y_by_col + row * y_by_row,
          y_by_col * col_step + 0.0,           y_by_row * row_step + 0.0};
}

GeoTransform GeoTransform::scaled(Shape block) const {
  const auto down = static_cast<double>(block.rows);
  const auto across = static_cast<double>(block.cols);
  return {x, x_by_col * across, x_by_row * down, y, y_by_col * across, y_by_row * down};
}

bool GeoTransform::fits(const std::vector<Companion>& companions, const Dimension& rows,
                        const Dimension& cols) const {
  return is_rotated() ||
         (lies_on(companions, rows, this->rows()) && lies_on(companions, cols, this->cols()));
}

bool GeoTransform::agrees_with(const GeoTransform& other, std::int64_t rows,
                               std::int64_t cols) const {
  const double tolerance =
      std::min(std::hypot(x_by_col, y_by_col), std::hypot(x_by_row, y_by_row)) / 100;
  for (const std::int64_t row : {std::int64_t{0}, rows}) {
    for (const std::int64_t col : {std::int64_t{0}, cols}) {
      const GeoTransform own = sliced({row, 1}, {col, 1});
      const GeoTransform theirs = other.sliced({row, 1}, {col, 1});
      if (std::hypot(own.x - theirs.x, own.y - theirs.y) > tolerance) return false;
    }
  }
  return true;
}

Attribute GeoTransform::attribute() const {
  return {"GeoTransform",
          fmt::format("{} {} {} {} {} {}", x, x_by_col, x_by_row, y, y_by_col, y_by_row)};
}

std::optional<GeoTransform> transform_in(const Attributes& attributes) {
  const std::vector<long double> numbers = written_numbers_in(attributes, "GeoTransform");
  if (numbers.size() != 6) return std::nullopt;
  const auto term = [&](std::size_t place) { return static_cast<double>(numbers[place]); };
  const GeoTransform transform{term(0), term(1), term(2), term(3), term(4), term(5)};
  return transform.is_valid() ? std::optional(transform) : std::nullopt;
}

}  // namespace chunkrun
