#include "ground/cell_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <numbers>

#include "ground/length_units.hpp"

namespace chunkrun {
namespace {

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
  AxisUnit unit;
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

std::optional<double> step_in_transform(const GridAxes& axes, const GridAxis& axis) {
  if (!axes.transform()) return std::nullopt;
  const GeoTransform whole = axes.mapping().transform.value();
  if (whole.is_transposed() != axes.is_transposed()) return std::nullopt;
  return (&axis == &axes.rows() ? whole.rows() : whole.cols()).step;
}

std::optional<Axis> read_axis(const GridAxes& axes, const GridAxis& described,
                              const std::optional<AxisUnit>& unit) {
  if (!unit) return std::nullopt;
  const Variable& coordinate = *described.coordinate;
  Axis axis{*unit, GridAxes::values_of(described)};
  std::vector<double>& values = axis.values;
  if (values.empty()) return std::nullopt;
  if (values.size() == 1) {
    axis.spacing = width_of_only_cell(axes.file(), coordinate);
    if (!axis.spacing) axis.spacing = step_in_transform(axes, described);
    return axis;
  }
  const std::vector<double> stored = values;
  for (std::size_t i = 1;
       i < values.size() && unit->is_degrees && described.direction == Direction::east; ++i)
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

// Why an axis gives no size, as a clause.
std::string problem_with(const GridAxes& axes, const GridAxis& axis) {
  if (!axis.coordinate) {
    const bool is_curvilinear =
        std::any_of(axes.coordinates().begin(), axes.coordinates().end(),
                    [](const Coordinate& coordinate) { return coordinate.axes.size() > 1; });
    return is_curvilinear ? "has only coordinates of two axes" : "has no coordinates";
  }
  const std::string name = quote(base_name(axis.coordinate->path));
  if (axes.unit_of(axis))
    return fmt::format("has a coordinate {} with values that are missing or out of order", name);
  const std::string units = units_in(axis.coordinate->attributes());
  return fmt::format(
      "has a coordinate {} {}", name,
      units.empty() ? "in no known units"
                    : fmt::format("in {}, which is neither degrees nor a length", quote(units)));
}

CellSizes sizes_from(const Axis& x, const AxisRange& along_x, const Axis& y,
                     const AxisRange& along_y) {
  CellSizes sizes;
  const double dx = x.mean_step(along_x) * x.unit.metres;
  for (std::int64_t line = 0; line < (y.unit.is_degrees ? along_y.count : 1); ++line) {
    const double latitude = y.unit.is_degrees ? std::clamp(y.at(along_y, line), -90.0, 90.0) : 0;
    sizes.dx.push_back(dx * std::cos(latitude * (std::numbers::pi / 180)));
  }
  for (std::int64_t line = 0; line < (y.is_even ? 1 : along_y.count); ++line)
    sizes.dy.push_back((y.is_even ? y.mean_step(along_y) : y.step_at(along_y, line)) *
                       y.unit.metres);
  return sizes;
}

std::string assumed_units(const GridAxes& axes, const AxisUnit& unit) {
  if (unit.is_degrees)
    return "has no coordinate system, and coordinates that look like degrees, so they are taken as "
           "such";
  if (axes.mapping().system.empty())
    return "gives its coordinates no units, so they are taken as metres";
  return fmt::format(
      "gives its coordinates no units, and {}, so they are taken as metres",
      proj::is_installed()
          ? "PROJ does not understand its coordinate system"
          : "PROJ (libproj), which would read them from its coordinate system, is not installed");
}

// The sizes are the lengths of a cell's sides, whichever way those point.
Ground rotated_ground(const GridAxes& axes, const GeoTransform& transform, const AxisUnit& unit) {
  constexpr double radians = std::numbers::pi / 180;
  Ground ground;
  if (unit.is_assumed) ground.guesses.push_back(assumed_units(axes, unit));
  double east_metres = unit.metres;
  if (unit.is_degrees) {
    const double latitude =
        transform.sliced({axes.rows().range.count / 2, 1}, {axes.cols().range.count / 2, 1}).y;
    east_metres *= std::cos(std::clamp(latitude, -90.0, 90.0) * radians);
    ground.guesses.emplace_back(
        "is rotated and in degrees, so its cells are all given the size of the middle one");
  } else {
    ground.metres_in_coordinate = unit.metres;
  }
  const GeoTransform metres{0, transform.x_by_col * east_metres, transform.x_by_row * east_metres,
                            0, transform.y_by_col * unit.metres, transform.y_by_row * unit.metres};
  const double dx = std::copysign(std::hypot(metres.x_by_col, metres.y_by_col), metres.x_by_col);
  const double dy =
      std::copysign(std::hypot(metres.x_by_row, metres.y_by_row), metres.determinant() * dx);
  ground.cell_sizes = CellSizes{{dx}, {dy}};
  const double turn = std::asin(std::clamp(metres.y_by_col / dx, -1.0, 1.0)) / radians;
  const double shear = std::acos(std::min(metres.determinant() / (dx * dy), 1.0)) / radians;
  constexpr double least_noticed = 0.01;
  if (std::abs(turn) >= least_noticed) {
    ground.guesses.push_back(
        fmt::format("is rotated by {:.4g} degrees {}, so directions such as aspect are from its "
                    "own axes, and not from north. For true ones, warp it first with gdalwarp.",
                    std::abs(turn), turn < 0 ? "clockwise" : "anticlockwise"));
  }
  if (shear >= least_noticed)
    ground.guesses.push_back(fmt::format(
        "is sheared by {:.4g} degrees, and its cells are taken to be rectangles", shear));
  return ground;
}

}  // namespace

std::vector<double> plane_steps_of(const GridAxes& axes) {
  if (axes.all().size() < 3) return {};
  const GridAxis& planes = axes.all()[axes.all().size() - 3];
  if (!planes.coordinate) return {};
  const Attributes attributes = planes.coordinate->attributes();
  const std::optional<double> metres = metres_in(units_in(attributes));
  const std::optional<Axis> z =
      metres ? read_axis(axes, planes, AxisUnit{.metres = *metres}) : std::nullopt;
  if (!z || !z->spacing) return {};
  const double upwards = lower_case(text_in(attributes, "positive")) == "down" ? -*metres : *metres;
  if (z->is_even) return {z->mean_step(planes.range) * upwards};
  std::vector<double> steps;
  for (std::int64_t plane = 0; plane < planes.range.count; ++plane)
    steps.push_back(z->step_at(planes.range, plane) * upwards);
  return steps;
}

Ground ground_of(const GridAxes& axes) {
  if (const std::optional<GeoTransform> transform = axes.transform();
      transform && transform->is_rotated()) {
    if (const std::optional<AxisUnit> unit = axes.unit_of_mapping())
      return rotated_ground(axes, *transform, *unit);
  }
  Ground ground{.is_transposed = axes.is_transposed()};
  const GridAxis& east = ground.is_transposed ? axes.rows() : axes.cols();
  const GridAxis& north = ground.is_transposed ? axes.cols() : axes.rows();
  std::optional<Axis> x = read_axis(axes, east, axes.unit_of(east));
  std::optional<Axis> y = read_axis(axes, north, axes.unit_of(north));
  const auto without_sizes = [&](const std::string& problem) {
    ground.guesses = {problem + ", so its cells are taken to be 1 m across"};
    return ground;
  };
  if (!x || !y) return without_sizes(problem_with(axes, x ? north : east));
  if (!x->spacing && !y->spacing) return without_sizes("has just one cell");
  if (x->unit.is_degrees || y->unit.is_degrees) {
    const auto is_past_pole = [](double latitude) { return std::abs(latitude) > 90.001; };
    if (x->unit.is_degrees != y->unit.is_degrees || east.direction != Direction::east ||
        north.direction != Direction::north)
      return without_sizes("has axes that are neither latitude and longitude nor two lengths");
    if (std::any_of(y->values.begin(), y->values.end(), is_past_pole))
      return without_sizes("has latitudes past the poles");
  }
  if (x->unit.is_assumed || y->unit.is_assumed)
    ground.guesses.push_back(assumed_units(axes, x->unit));
  if (!x->spacing || !y->spacing)
    ground.guesses.emplace_back("has one row or column, so its cells are taken to be square");
  if (!x->is_even)
    ground.guesses.push_back(
        fmt::format("is unevenly spaced along {}, so its cells are all given the mean spacing",
                    quote(east.name)));
  // North is then taken to be at the first row.
  if (!x->spacing) x->spacing = std::abs(*y->spacing) * y->unit.metres / x->unit.metres;
  if (!y->spacing) y->spacing = -std::abs(*x->spacing) * x->unit.metres / y->unit.metres;

  ground.cell_sizes = sizes_from(*x, east.range, *y, north.range);
  if (ground.is_transposed) std::swap(ground.cell_sizes->dx, ground.cell_sizes->dy);
  if (!x->unit.is_degrees) ground.metres_in_coordinate = x->unit.metres;
  return ground;
}

}  // namespace chunkrun
