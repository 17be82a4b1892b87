#include "joined/dataset_join.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>

namespace chunkrun {
namespace {

// A grid mapping's value means nothing. Only a scalar is taken for one.
bool is_grid_mapping(const Variable& variable) {
  const Attributes attributes = variable.attributes();
  return std::ranges::any_of(std::array{"grid_mapping_name", "crs_wkt", "spatial_ref"},
                             [&](const char* name) { return has_attribute(attributes, name); });
}

// The one with the model's name and axes, or else the one that has taken its place as a
// dimension's.
const Variable* counterpart_of(const Coordinate& model, const std::vector<Coordinate>& all) {
  const Variable* found = nullptr;
  for (const Coordinate& own : all) {
    if (own.axes != model.axes) continue;
    if (base_name(own.variable->path) == base_name(model.variable->path)) return own.variable.get();
    if (own.is_dimension && model.is_dimension) found = own.variable.get();
  }
  return found;
}

// A scalar that all the files share stays one, unless it is the new axis's.
bool stays_scalar(const GatheredCoordinate& coordinate) {
  return coordinate.model().axes.empty() && !coordinate.is_left_out() && !coordinate.varies();
}

}  // namespace

DatasetJoin::DatasetJoin(std::filesystem::path pattern, const InputFile& first,
                         const std::shared_ptr<const Variable>& dataset, const JoinOptions& options)
    : pattern_(std::move(pattern)),
      first_name_(quote(first.path().string())),
      is_stacked_(dataset->sides.size() == 2 || dataset->sides.empty()),
      joined_(std::make_shared<JoinedVariable>(pattern_, *dataset, is_stacked_, options)),
      checks_(first, dataset, is_stacked_, options.raw) {
  for (const Coordinate& coordinate : coordinates_in(first, *dataset)) {
    const std::vector<std::size_t>& axes = coordinate.axes;
    const bool is_along = !is_stacked_ && std::ranges::count(axes, 0U) > 0;
    if (axes.empty() ? !is_grid_mapping(*coordinate.variable) : is_along && axes.size() == 1) {
      gathered_.emplace_back(first, coordinate);
    } else if (is_along && axes.front() == 0) {
      // Coordinates are decoded even if the cells are not.
      wide_.push_back(
          {coordinate, std::make_shared<JoinedVariable>(pattern_, *coordinate.variable, false,
                                                        JoinOptions{options.open})});
    } else if (is_along) {
      wide_.push_back({coordinate, nullptr, "the joined axis is not its first."});
    }
  }
}

// A file of one grid often has its time beside the dataset, which does not refer to it.
std::vector<Coordinate> DatasetJoin::coordinates_in(const InputFile& file,
                                                    const Variable& dataset) const {
  std::vector<Coordinate> all = coordinates_of(file, dataset);
  const auto time = is_stacked_ ? file.find_near(dataset.path, "time") : nullptr;
  if (time && time->type && time->path != dataset.path && product_of(time->sides) == 1 &&
      std::ranges::none_of(all,
                           [&](const Coordinate& own) { return own.variable->path == time->path; }))
    all.push_back({time, {}});
  return all;
}

void DatasetJoin::add(const InputFile& file) {
  const std::shared_ptr<const Variable> dataset = file.open(joined_->path);
  if (!dataset) {
    throw UsageError(
        fmt::format("{} has no dataset {}, though {} has. Leave it out of the pattern.",
                    quote(file.path().string()), quote(joined_->path), first_name_));
  }
  joined_->add(file, *dataset);
  checks_.check(file, dataset);
  add_coordinates(file, *dataset);
}

void DatasetJoin::add_coordinates(const InputFile& file, const Variable& dataset) {
  const std::vector<Coordinate> own = coordinates_in(file, dataset);
  for (const Coordinate& coordinate : own) {
    try {
      joined_->add_files(coordinate.variable->files());
    } catch (const UsageError&) {
      continue;  // It cannot be read either, which is reported where that matters.
    }
  }
  for (GatheredCoordinate& coordinate : gathered_)
    coordinate.add(file, counterpart_of(coordinate.model(), own),
                   joined_->members().all.back().count);
  for (WideCoordinate& coordinate : wide_) {
    if (!coordinate.problem.empty()) continue;
    try {
      const Variable* part = counterpart_of(coordinate.model, own);
      if (part == nullptr ||
          units_in(part->attributes()) != units_in(coordinate.joined->attributes()))
        throw UsageError(fmt::format("{} has none like it.", quote(file.path().string())));
      coordinate.joined->add(file, *part);
    } catch (const UsageError& error) {
      coordinate.problem = error.what();
    }
  }
}

// A new axis takes the scalar that best tells the files apart. A forecast's `time` may be that of
// its start, and so the same in all.
const GatheredCoordinate* DatasetJoin::axis_coordinate() const {
  const GatheredCoordinate* best = nullptr;
  int best_merit = 0;
  for (const GatheredCoordinate& coordinate : gathered_) {
    const Coordinate& model = coordinate.model();
    if (model.is_dimension) return &coordinate;
    if (!is_stacked_ || coordinate.is_left_out()) continue;
    const bool is_called_time = base_name(model.variable->path) == "time";
    const int merit =
        (coordinate.varies() ? 4 : 0) + (coordinate.is_time() ? 2 : 0) + (is_called_time ? 1 : 0);
    if (merit <= best_merit) continue;
    best = &coordinate;
    best_merit = merit;
  }
  return best;
}

// Only a name ties a coordinate to an axis beyond doubt.
std::string DatasetJoin::axis_path(const GatheredCoordinate* coordinate) const {
  if (coordinate != nullptr) return coordinate->model().variable->path;
  const std::vector<std::string> dimensions = joined_->dimension_paths();
  const bool needs_name =
      is_stacked_ ? !dimensions.back().empty() : !std::ranges::all_of(gathered_, stays_scalar);
  if (!dimensions.front().empty() || !needs_name) return dimensions.front();
  return std::filesystem::path(joined_->path).replace_filename(is_stacked_ ? "file" : "dim_0");
}

std::optional<std::string> DatasetJoin::order_warning(const GatheredCoordinate& coordinate) const {
  const std::optional<std::int64_t> place = coordinate.first_out_of_order();
  if (!place) return std::nullopt;
  const Members& members = joined_->members();
  return fmt::format(
      "the coordinate {} of {} is repeated or out of order, first at index {}, in {}. The files "
      "are joined in the order of their names.",
      quote(base_name(coordinate.model().variable->path)), joined_->label, *place,
      quote(members.all[members.index_at(*place)].file.path().string()));
}

Overlay DatasetJoin::finish() {
  const GatheredCoordinate* of_axis = axis_coordinate();
  const std::string axis = axis_path(of_axis);
  std::vector<std::string> warnings = checks_.warnings();
  // Whatever the first file has under the axis's name is of that file alone.
  Overlay overlay{{axis, nullptr}};
  const auto put = [&](const GatheredCoordinate::Result& result) {
    overlay[result.path] = result.variable;
    if (result.problem.empty()) return;
    warnings.push_back(fmt::format("the coordinate {} of {} is left out, since {}",
                                   quote(base_name(result.path)), joined_->label, result.problem));
  };
  for (const GatheredCoordinate& coordinate : gathered_) {
    if (&coordinate != of_axis && stays_scalar(coordinate)) continue;
    for (const GatheredCoordinate::Result& result : coordinate.results(pattern_, axis)) put(result);
    if (&coordinate != of_axis && !coordinate.is_left_out())
      joined_->add_coordinate_name(base_name(coordinate.model().variable->path));
  }
  for (const WideCoordinate& coordinate : wide_) {
    if (coordinate.problem.empty()) coordinate.joined->finish(axis, {});
    put({coordinate.model.variable->path, coordinate.problem.empty() ? coordinate.joined : nullptr,
         coordinate.problem});
  }
  if (const auto warning = of_axis != nullptr ? order_warning(*of_axis) : std::nullopt)
    warnings.push_back(*warning);
  joined_->finish(axis, std::move(warnings));
  overlay[joined_->path] = joined_;
  return overlay;
}

}  // namespace chunkrun
