#include "coordinates.hpp"

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>

#include "cf_decoding.hpp"

namespace chunkrun {
namespace {

// Axes are matched by name. Plain HDF5 has no names, so there they are matched by length: with the
// last axes if there are several, or else with the only one that fits.
std::optional<std::vector<std::size_t>> match_axes(const Variable& variable, const Sides& sides,
                                                   const std::vector<std::string>& dimensions) {
  const std::vector<std::string> own = variable.dimension_paths();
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

std::vector<Coordinate> coordinates_of(const InputFile& file, const Variable& dataset) {
  const std::vector<std::string> dimensions = dataset.dimension_paths();
  std::vector<Coordinate> coordinates;
  std::vector<std::string> taken{dataset.path};
  const auto is_usable = [&](const std::shared_ptr<const Variable>& variable) {
    return variable && variable->type && !contains(taken, variable->path);
  };
  for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
    const auto variable = dimensions[axis].empty() ? nullptr : file.find(dimensions[axis]);
    if (!is_usable(variable) || variable->sides != Sides{dataset.sides[axis]}) continue;
    coordinates.push_back({variable, {axis}, true});
    taken.push_back(variable->path);
  }
  for (const std::string& name : words_in(dataset.attributes(), "coordinates")) {
    const auto variable = file.find_near(dataset.path, name);
    if (!is_usable(variable)) continue;
    if (auto axes = match_axes(*variable, dataset.sides, dimensions))
      coordinates.push_back({variable, std::move(*axes)});
    taken.push_back(variable->path);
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

std::vector<double> read_values(const Variable& variable, const Selection& selection) {
  const std::int64_t count = product_of(counts_of(selection));
  std::vector<double> values(static_cast<std::size_t>(count));
  std::byte* stored =
      reinterpret_cast<std::byte*>(values.data() + count) - count * size_of(*variable.type);
  read_cells(variable, *variable.open_reader(ascending(selection), 16 * mebibyte), selection,
             stored);
  CfDecoding(variable.attributes(), *variable.type).decode(stored, count, values.data());
  return values;
}

}  // namespace chunkrun
