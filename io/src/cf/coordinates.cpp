#include "cf/coordinates.hpp"

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>

namespace chunkrun {
namespace {

// Axes are matched by name. Plain HDF5 has no names, so there they are matched by length: with the
// last axes if there are several, or else with the only one that fits.
std::optional<std::vector<std::size_t>> match_axes(const Variable& variable, const Sides& sides,
                                                   const std::vector<std::string>& dimensions) {
  std::vector<std::string> own = variable.dimension_paths();
  if (variable.has_character_axis) own.pop_back();
  if (!variable.type && (!variable.is_text || own.size() > 1)) return std::nullopt;
  if (own.size() > sides.size()) return std::nullopt;
  std::vector<std::size_t> axes;
  for (std::size_t place = 0; place < own.size(); ++place) {
    std::vector<std::size_t> fitting;
    for (std::size_t axis = 0; axis < sides.size(); ++axis) {
      const bool is_named = !own[place].empty() && !dimensions[axis].empty();
      const bool is_aligned = own.size() == 1 || sides.size() - axis == own.size() - place;
      if (variable.sides[place] == sides[axis] &&
          (is_named ? own[place] == dimensions[axis] : is_aligned))
        fitting.push_back(axis);
    }
    if (fitting.size() != 1) return std::nullopt;
    axes.push_back(fitting.front());
  }
  return axes;
}

}  // namespace

std::vector<Coordinate> coordinates_of(const InputFile& file, const Variable& dataset,
                                       std::vector<std::string>* left_out) {
  const std::vector<std::string> dimensions = dataset.dimension_paths();
  std::vector<Coordinate> coordinates;
  std::vector<std::string> taken{dataset.path};
  const auto leave_out = [&](const std::string& name) {
    if (left_out != nullptr) left_out->push_back(base_name(name));
  };
  // Null if it is absent, or has been taken already.
  const auto take = [&](const std::string& name) {
    std::shared_ptr<const Variable> variable = file.find_near(dataset.path, name);
    if (!variable && file.fails_to_open(std::filesystem::path(dataset.path).parent_path() / name))
      leave_out(name);
    if (!variable || contains(taken, variable->path)) return decltype(variable)();
    taken.push_back(variable->path);
    return variable;
  };
  for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
    const auto variable = dimensions[axis].empty() ? nullptr : take(dimensions[axis]);
    if (!variable) continue;
    const bool lies_along = variable->sides.size() == (variable->has_character_axis ? 2 : 1) &&
                            variable->sides.front() == dataset.sides[axis];
    if (lies_along && (variable->type || variable->is_text)) {
      coordinates.push_back({variable, {axis}, true});
    } else {
      taken.pop_back();
      if (lies_along) leave_out(variable->path);
    }
  }
  for (const std::string& name : words_in(dataset.attributes(), "coordinates")) {
    const auto variable = take(name);
    if (!variable) continue;
    if (auto axes = match_axes(*variable, dataset.sides, dimensions)) {
      coordinates.push_back({variable, std::move(*axes)});
    } else {
      leave_out(name);
    }
  }
  return coordinates;
}

std::shared_ptr<const Variable> bounds_of(const InputFile& file, const Variable& coordinate,
                                          std::string_view role) {
  const std::string name = text_in(coordinate.attributes(), role);
  auto bounds = name.empty() ? nullptr : file.find_near(coordinate.path, name);
  const Sides& sides = coordinate.sides;
  const bool fits = bounds && bounds->type && bounds->sides.size() == sides.size() + 1 &&
                    std::equal(sides.begin(), sides.end(), bounds->sides.begin()) &&
                    bounds->sides.back() > 0;
  return fits ? bounds : nullptr;
}

std::optional<LineEnds> ends_of_line(const InputFile& file, const Variable& dataset,
                                     const Selection& selection) {
  for (const Coordinate& coordinate : coordinates_of(file, dataset)) {
    if (!coordinate.is_dimension || !coordinate.variable->type) continue;
    const AxisRange& range = selection[coordinate.axes[0]];
    if (range.count < 2 || range.count != product_of(counts_of(selection))) continue;
    const std::vector<double> ends =
        read_values(*coordinate.variable, {{range.start, 2, (range.count - 1) * range.step}});
    return LineEnds(ends[0], ends[1]);
  }
  return std::nullopt;
}

std::vector<double> read_values(const Variable& variable, const Selection& selection) {
  return read_values(variable, *variable.open_reader(ascending(selection), 16 * mebibyte),
                     CfDecoding(variable.attributes(), *variable.type, variable.has_default_fill),
                     selection);
}

std::vector<double> read_values(const Variable& variable, CellReader& reader,
                                const CfDecoding& decoding, const Selection& selection) {
  const std::int64_t count = product_of(counts_of(selection));
  std::vector<double> values(static_cast<std::size_t>(count));
  std::byte* stored =
      reinterpret_cast<std::byte*>(values.data() + count) - count * size_of(*variable.type);
  read_cells(variable, reader, selection, stored);
  decoding.decode(stored, count, values.data());
  return values;
}

}  // namespace chunkrun
