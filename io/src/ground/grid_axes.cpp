#include "ground/grid_axes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <numbers>

#include "ground/length_units.hpp"

namespace chunkrun {
namespace {

constexpr double radians_in_degree = std::numbers::pi / 180;
constexpr double earth_radius = 6371008.8;

// Lists of words as simplified() spells them.
constexpr std::string_view latitudes = "lat lats latitude rlat gridlatitude";
constexpr std::string_view longitudes = "lon lons long longitude rlon gridlongitude";
constexpr std::string_view northings =
    "y northing projectionycoordinate ycoordinateofprojection southnorth";
constexpr std::string_view eastings =
    "x easting projectionxcoordinate xcoordinateofprojection westeast";
constexpr std::string_view other_axes =
    "time t times validtime step depth z lev level levels plev height altitude pressure band bands "
    "channel "
    "month year day member ensemble realization layer wavelength bottomtop";
constexpr std::string_view degrees_north = "degreesnorth degreenorth degreesn degreen";
constexpr std::string_view degrees_east = "degreeseast degreeeast degreese degreee";
constexpr std::string_view plain_degrees = "deg degree degrees decimaldegrees \u00b0";

bool is_among(std::string_view text, std::string_view words) {
  return contains(split(words, ' '), simplified(text));
}

bool is_called(const std::string& name, const Attributes& attributes, std::string_view names) {
  return is_among(text_in(attributes, "standard_name"), names) ||
         is_among(text_in(attributes, "long_name"), names) || is_among(name, names);
}

bool has_no_units(const std::string& units) {
  return units.empty() || is_among(units, "unknown none");
}

template <class IsCalled>
Direction direction_by_name(IsCalled has_name) {
  if (has_name(longitudes)) return Direction::east;
  if (has_name(latitudes)) return Direction::north;
  if (has_name(eastings)) return Direction::east;
  if (has_name(northings)) return Direction::north;
  return has_name(other_axes) ? Direction::other : Direction::unknown;
}

bool is_horizontal(const GridAxis& axis) {
  return axis.direction == Direction::east || axis.direction == Direction::north;
}

}  // namespace

Direction direction_of(const std::string& name, const Attributes& attributes) {
  const std::string units = units_in(attributes);
  const std::string axis = lower_case(trimmed(text_in(attributes, "axis")));
  if (is_among(units, degrees_east)) return Direction::east;
  if (is_among(units, degrees_north)) return Direction::north;
  if (axis == "x" || axis == "y") return axis == "x" ? Direction::east : Direction::north;
  if (axis == "t" || axis == "z" || units.find(" since ") != std::string::npos ||
      has_attribute(attributes, "positive"))
    return Direction::other;
  return direction_by_name(
      [&](std::string_view names) { return is_called(name, attributes, names); });
}

bool is_in_degrees(const std::string& name, const Attributes& attributes) {
  const std::string units = units_in(attributes);
  if (has_no_units(units))
    return is_called(name, attributes, latitudes) || is_called(name, attributes, longitudes);
  return is_among(units, degrees_north) || is_among(units, degrees_east) ||
         is_among(units, plain_degrees);
}

GridAxes::GridAxes(const InputFile& file, const SelectedCells& cells)
    : file_(file),
      cells_(cells),
      coordinates_(coordinates_of(file, *cells.variable)),
      mapping_(grid_mapping_of(file, *cells.variable)) {
  const std::vector<std::string> dimensions = cells.variable->dimension_paths();
  for (const std::size_t axis : kept_axes(cells.selection))
    axes_.push_back(describe(axis, base_name(dimensions[axis])));
}

// Of several coordinates along the axis, the first that says most is taken.
GridAxis GridAxes::describe(std::size_t axis, const std::string& dimension) const {
  GridAxis result{
      .name = dimension, .range = cells_.selection[axis], .is_named = cells_.is_named[axis]};
  int best = -1;
  for (const Coordinate& coordinate : coordinates_) {
    if (coordinate.axes != std::vector{axis} || !coordinate.variable->type) continue;
    const GridAxis candidate{.direction = direction_of(base_name(coordinate.variable->path),
                                                       coordinate.variable->attributes())};
    const std::string units = units_in(coordinate.variable->attributes());
    const int merit =
        (is_horizontal(candidate) || metres_in(units) ? 2 : 0) + (units.empty() ? 0 : 1);
    if (merit <= best || (best >= 0 && merit < 2)) continue;
    best = merit;
    result.coordinate = coordinate.variable;
    result.direction = candidate.direction;
  }
  if (result.direction == Direction::unknown)
    result.direction =
        direction_by_name([&](std::string_view names) { return is_among(dimension, names); });
  if (result.name.empty() && result.coordinate) result.name = base_name(result.coordinate->path);
  return result;
}

const std::optional<proj::Units>& GridAxes::system_units() const {
  const std::lock_guard lock(mutex_);
  if (!system_units_)
    system_units_ = mapping_.system.empty() ? std::nullopt : proj::units_of(mapping_.system);
  return *system_units_;
}

// All of the Earth's ellipsoids take one sphere, and other planets their own.
AxisUnit GridAxes::degrees() const {
  double radius = mapping_.radius;
  if (radius == 0 && system_units()) radius = system_units()->semi_major_axis;
  // Some files give the Earth's in kilometres.
  const auto is_earth = [](double metres) { return std::abs(metres / earth_radius - 1) < 0.01; };
  if (!(radius > 0) || is_earth(radius) || is_earth(1000 * radius)) radius = earth_radius;
  return {true, radius * radians_in_degree};
}

std::optional<AxisUnit> GridAxes::unit_of(const GridAxis& axis) const {
  if (!axis.coordinate) return std::nullopt;
  const std::string units = units_in(axis.coordinate->attributes());
  if (const std::optional<double> metres = metres_in(units)) return AxisUnit{false, *metres};
  if (!is_horizontal(axis)) return std::nullopt;
  const bool says_degrees =
      is_in_degrees(base_name(axis.coordinate->path), axis.coordinate->attributes());
  if (!has_no_units(units)) return says_degrees ? std::optional(degrees()) : std::nullopt;
  const std::optional<AxisUnit> unit = unit_of_mapping();
  return says_degrees && unit && unit->is_assumed ? degrees() : unit;
}

std::optional<AxisUnit> GridAxes::unit_of_mapping() const {
  if (mapping_.is_in_degrees) return degrees();
  if (const std::optional<proj::Units>& system = system_units()) {
    if (!system->are_angles) return AxisUnit{false, system->size};
    return std::abs(system->size / radians_in_degree - 1) < 1e-9 ? std::optional(degrees())
                                                                 : std::nullopt;
  }
  AxisUnit guess = looks_like_degrees() ? degrees() : AxisUnit{};
  guess.is_assumed = true;
  return guess;
}

// A raster with no system that fits on the globe, and either spans it or would otherwise be a plot
// of a few metres that lies beside the origin of its map.
bool GridAxes::looks_like_degrees() const {
  if (!mapping_.transform || !mapping_.system.empty()) return false;
  const Sides& sides = cells_.variable->sides;
  const GeoTransform& near = *mapping_.transform;
  const GeoTransform far = near.sliced({sides[sides.size() - 2], 1}, {sides.back(), 1});
  const double cell = std::sqrt(std::abs(near.determinant()));
  const bool fits = std::max(std::abs(near.y), std::abs(far.y)) <= 90 + cell &&
                    std::min(near.x, far.x) >= -180 - cell && std::max(near.x, far.x) <= 360 + cell;
  const bool spans_globe = std::abs(std::abs(far.x - near.x) - 360) <= cell;
  const bool starts_at_origin = std::min(std::abs(near.x), std::abs(far.x)) < cell &&
                                std::min(std::abs(near.y), std::abs(far.y)) < cell;
  return fits && (spans_globe || (cell < 1 && !starts_at_origin));
}

std::optional<GeoTransform> GridAxes::transform() const {
  const Selection& selection = cells_.selection;
  if (!mapping_.transform || selection.back().is_dropped ||
      selection[selection.size() - 2].is_dropped)
    return std::nullopt;
  return mapping_.transform->sliced(rows().range, cols().range);
}

std::optional<double> GridAxes::metres_in_value() const {
  const std::string units = units_in(cells_.variable->attributes());
  if (!units.empty()) return metres_in(units);
  return system_units() ? system_units()->height : std::nullopt;
}

std::vector<double> GridAxes::values_of(const GridAxis& axis) {
  // A coordinate is read whole, and a sparse file may declare any length.
  constexpr std::int64_t longest = std::int64_t{1} << 25;
  if (!axis.coordinate || axis.coordinate->sides.front() > longest) return {};
  std::vector<double> values = read_values(*axis.coordinate, all_of(axis.coordinate->sides));
  if (!std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); }))
    values.clear();
  return values;
}

std::optional<std::string> GridAxes::order_warning() const {
  if (axes_.size() < 3 || (is_horizontal(rows()) && is_horizontal(cols()))) return std::nullopt;
  const auto leading_end = axes_.end() - 2;
  const auto is_long = [](const GridAxis& axis) { return axis.range.count > 16; };
  const bool leaves_ground_out = std::any_of(axes_.begin(), leading_end, [](const GridAxis& axis) {
    return is_horizontal(axis) && axis.range.count > 1;
  });
  // An image with its few bands last, or a stack with its times last.
  const bool ends_off_ground =
      (cols().direction == Direction::other && leading_end[-1].direction != Direction::other) ||
      (!is_horizontal(cols()) && cols().range.count <= 4 && is_long(rows()) &&
       is_long(leading_end[-1]));
  if (!leaves_ground_out && !ends_off_ground) return std::nullopt;
  std::vector<std::string> names;
  std::vector<std::string_view> indices;
  for (const GridAxis& axis : axes_) {
    names.push_back(axis.name.empty() ? fmt::format("axis {} of {}", names.size(), axis.range.count)
                                      : printable(axis.name));
    indices.emplace_back((leaves_ground_out ? is_horizontal(axis) : &axis != &cols()) ? ":" : "0");
  }
  return fmt::format(
      "{} has the axes ({}), and the stencil runs along the last two, {} and {}. If that is not "
      "meant, take a slice such as [{}], or store the grid's two axes last.",
      cells_.variable->label, fmt::join(names, ", "), names[names.size() - 2], names.back(),
      fmt::join(indices, ","));
}

}  // namespace chunkrun
