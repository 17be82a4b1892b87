#include "cell_sizes.hpp"

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <numbers>

#include "coordinates.hpp"

namespace chunkrun {
namespace {

constexpr double radians_in_degree = std::numbers::pi / 180;
constexpr double metres_in_degree = 6371008.8 * radians_in_degree;
// A coordinate is read whole, and a sparse file may declare any length.
constexpr std::int64_t longest_coordinate = std::int64_t{1} << 25;

enum class Measure { latitude, longitude, length };

struct Unit {
  Measure measure;
  double metres;
};

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return contains(words, word);
}

// In lower case, and without the separators on which writers differ.
std::string simplified(std::string text) {
  std::erase_if(text, [](char c) { return c == '_' || c == ' ' || c == '-'; });
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::optional<double> metres_in(const std::string& units) {
  if (is_among(units, {"m", "meter", "meters", "metre", "metres"})) return 1;
  if (is_among(units, {"km", "kilometer", "kilometers", "kilometre", "kilometres"})) return 1000;
  if (is_among(units, {"cm", "centimeter", "centimeters", "centimetre", "centimetres"}))
    return 0.01;
  if (is_among(units, {"mm", "millimeter", "millimeters", "millimetre", "millimetres"}))
    return 1e-3;
  if (is_among(units, {"ft", "foot", "feet", "internationalfoot", "internationalfeet"}))
    return 0.3048;
  if (is_among(units, {"ussurveyfoot", "ussurveyfeet", "usft", "ftus", "footus"}))
    return 1200.0 / 3937;
  return std::nullopt;
}

std::optional<Unit> unit_of(const Variable& coordinate) {
  const Attributes attributes = coordinate.attributes();
  const std::string units = simplified(text_in(attributes, "units"));
  if (const std::optional<double> metres = metres_in(units)) return Unit{Measure::length, *metres};
  const auto is_called = [&](std::initializer_list<std::string_view> names) {
    return is_among(simplified(text_in(attributes, "standard_name")), names) ||
           is_among(simplified(text_in(attributes, "long_name")), names) ||
           is_among(simplified(base_name(coordinate.path)), names);
  };
  const bool may_be_degrees = is_among(units, {"", "deg", "degree", "degrees", "decimaldegrees"});
  if (is_among(units, {"degreesnorth", "degreenorth", "degreesn", "degreen"}) ||
      (may_be_degrees && is_called({"lat", "lats", "latitude", "rlat", "gridlatitude"})))
    return Unit{Measure::latitude, metres_in_degree};
  if (is_among(units, {"degreeseast", "degreeeast", "degreese", "degreee"}) ||
      (may_be_degrees && is_called({"lon", "lons", "long", "longitude", "rlon", "gridlongitude"})))
    return Unit{Measure::longitude, metres_in_degree};
  if (units.empty() && is_called({"x", "y", "easting", "northing", "projectionxcoordinate",
                                  "projectionycoordinate"}))
    return Unit{Measure::length, 1};
  if (may_be_degrees && is_called({"y"})) return Unit{Measure::latitude, metres_in_degree};
  if (may_be_degrees && is_called({"x"})) return Unit{Measure::longitude, metres_in_degree};
  return std::nullopt;
}

// How far storing the coordinate may have moved its values.
double rounding_of(const Variable& coordinate, const std::vector<double>& values, double spacing) {
  if (is_integer(*coordinate.type)) {
    const auto one = std::abs(
        static_cast<double>(number_in(coordinate.attributes(), "scale_factor").value_or(1)));
    return std::min(one, std::abs(spacing) / 10);
  }
  // Many a float64 coordinate was once float32.
  const bool is_single = std::all_of(values.begin(), values.end(), [](double value) {
    return static_cast<float>(value) == value;
  });
  const double largest = std::max(std::abs(values.front()), std::abs(values.back()));
  return std::max(is_single ? largest * 0x1p-22 : 0, std::abs(spacing) * 1e-4);
}

// A coordinate of one of the grid's axes, before any slice.
struct Axis {
  Unit unit;
  std::vector<double> values;
  std::optional<double> spacing;  // The mean, if there is any to go by.
  bool is_even = true;

  // Over the places of `range`, so that its step counts.
  double mean_step(const AxisRange& range) const {
    if (is_even) return *spacing * static_cast<double>(range.step);
    return range.count == 1 ? step_at(range, 0) : slope(range, 0, range.count - 1);
  }

  // Half the distance between a cell's neighbours.
  double step_at(const AxisRange& range, std::int64_t index) const {
    if (range.count == 1)
      return step_at({0, std::ssize(values)}, range.start) * static_cast<double>(range.step);
    return slope(range, std::max<std::int64_t>(index - 1, 0), std::min(index + 1, range.count - 1));
  }

  double at(const AxisRange& range, std::int64_t index) const {
    return values[static_cast<std::size_t>(range.at(index))];
  }

  double slope(const AxisRange& range, std::int64_t first, std::int64_t last) const {
    return (at(range, last) - at(range, first)) / static_cast<double>(last - first);
  }
};

std::optional<double> width_of_only_cell(const InputFile& file, const Variable& coordinate) {
  const auto bounds = bounds_of(file, coordinate);
  if (!bounds || bounds->sides.back() != 2) return std::nullopt;
  const std::vector<double> ends = read_values(*bounds, all_of(bounds->sides));
  const double width = ends[1] - ends[0];
  return std::isnormal(width) ? std::optional(width) : std::nullopt;
}

std::optional<Axis> read_axis(const InputFile& file, const Variable& coordinate, Unit unit) {
  Axis axis{unit, read_values(coordinate, all_of(coordinate.sides))};
  std::vector<double>& values = axis.values;
  if (!std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); }))
    return std::nullopt;
  if (values.size() == 1) {
    axis.spacing = width_of_only_cell(file, coordinate);
    return axis;
  }
  const std::vector<double> stored = values;
  for (std::size_t i = 1; i < values.size() && unit.measure == Measure::longitude; ++i)
    values[i] -= 360 * std::nearbyint((values[i] - values[i - 1]) / 360);
  const double spacing = (values.back() - values.front()) / static_cast<double>(values.size() - 1);
  const double rounding = rounding_of(coordinate, stored, spacing);
  bool is_monotonic = true;
  for (std::size_t i = 1; i < values.size(); ++i) {
    const double ideal = values.front() + static_cast<double>(i) * spacing;
    if (std::abs(values[i] - ideal) > rounding) axis.is_even = false;
    if ((values[i] - values[i - 1]) * spacing <= 0) is_monotonic = false;
  }
  axis.spacing = spacing;
  if (spacing == 0 || !(axis.is_even || is_monotonic)) return std::nullopt;
  return axis;
}

std::optional<Axis> find_axis(const InputFile& file, const std::vector<Coordinate>& coordinates,
                              std::size_t place) {
  for (const Coordinate& coordinate : coordinates) {
    if (coordinate.axes != std::vector{place} ||
        coordinate.variable->sides.front() > longest_coordinate)
      continue;
    if (const std::optional<Unit> unit = unit_of(*coordinate.variable))
      return read_axis(file, *coordinate.variable, *unit);
  }
  return std::nullopt;
}

}  // namespace

std::optional<CellSizes> cell_sizes_of(const InputFile& file, const SelectedCells& cells) {
  const std::vector<Coordinate> coordinates = coordinates_of(file, *cells.variable);
  const std::vector<std::size_t> kept = kept_axes(cells.selection);
  const AxisRange& rows = cells.selection[kept[kept.size() - 2]];
  const AxisRange& cols = cells.selection[kept.back()];
  std::optional<Axis> y = find_axis(file, coordinates, kept[kept.size() - 2]);
  std::optional<Axis> x = find_axis(file, coordinates, kept.back());
  if (!x || !y || (!x->spacing && !y->spacing)) return std::nullopt;
  const bool is_on_sphere =
      y->unit.measure == Measure::latitude && x->unit.measure == Measure::longitude;
  const bool is_flat = y->unit.measure == Measure::length && x->unit.measure == Measure::length;
  const auto is_past_pole = [](double latitude) { return std::abs(latitude) > 90.001; };
  if (is_on_sphere ? std::any_of(y->values.begin(), y->values.end(), is_past_pole) : !is_flat)
    return std::nullopt;
  // With nothing to go by, a lone row or column has square cells, and north is up.
  if (!x->spacing) x->spacing = std::abs(*y->spacing) * y->unit.metres / x->unit.metres;
  if (!y->spacing) y->spacing = -std::abs(*x->spacing) * x->unit.metres / y->unit.metres;

  CellSizes sizes;
  const double dx = x->mean_step(cols) * x->unit.metres;
  for (std::int64_t row = 0; row < (is_on_sphere ? rows.count : 1); ++row) {
    const double latitude = is_on_sphere ? std::clamp(y->at(rows, row), -90.0, 90.0) : 0;
    sizes.dx.push_back(dx * std::cos(latitude * radians_in_degree));
  }
  for (std::int64_t row = 0; row < (y->is_even ? 1 : rows.count); ++row)
    sizes.dy.push_back((y->is_even ? y->mean_step(rows) : y->step_at(rows, row)) * y->unit.metres);
  return sizes;
}

}  // namespace chunkrun
