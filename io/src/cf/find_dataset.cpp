#include "cf/find_dataset.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <utility>

#include "cf/cf_decoding.hpp"
#include "chunks/chunk_walk.hpp"

namespace chunkrun {
namespace {

using Paths = std::vector<std::string>;

std::string listed(const Paths& paths) {
  return paths.empty() ? "none" : quote_all(paths);
}

// Coordinates count as grids only where there is nothing else.
Paths data_grids(const InputFile& file) {
  const GridList grids = list_grids(file);
  Paths data = grids.all;
  std::erase_if(data, [&](const std::string& path) { return grids.coordinates.contains(path); });
  return data.empty() ? grids.all : data;
}

Paths all_series(const InputFile& file) {
  Paths paths = file.variable_paths();
  std::erase_if(paths, [&](const std::string& path) {
    const auto variable = file.find(path);
    return !variable || !variable->type || variable->sides.size() != 1;
  });
  return paths;
}

Paths data_series(const InputFile& file) {
  return list_grids(file).series;
}

// One whose dimensions are damaged is refused later, if it is read.
bool is_own_coordinate(const Variable& variable) try {
  return variable.dimension_paths() == Paths{variable.path};
} catch (const UsageError&) {
  return false;
}

struct Wanted {
  std::string_view noun;
  std::string_view plural;
  Paths (*candidates)(const InputFile&);
};

constexpr Wanted grid{"grid, which is a dataset of numbers with two axes or more", "grids",
                      data_grids};
constexpr Wanted series{"series, which is a dataset of numbers with one axis", "series",
                        all_series};
constexpr Wanted only_series{series.noun, series.plural, data_series};

std::string only_one(const InputFile& file, const Wanted& wanted,
                     std::vector<std::string>& warnings) {
  const std::string name = file.path().string();
  const Paths candidates = wanted.candidates(file);
  // What cannot be opened may be the very one that is meant.
  const Unopenable unopenable = list_unopenable(file);
  if (!unopenable.datasets.empty()) {
    throw UsageError(unopenable.datasets.front() +
                     (candidates.empty()
                          ? ""
                          : fmt::format(" To use another dataset, name it, as in {}.",
                                        quote(name + ":" + candidates.front()))));
  }
  if (candidates.size() == 1) {
    for (const std::string& link : unopenable.links)
      warnings.push_back(fmt::format("{} If {} is the one meant, name it.", link,
                                     quote(name + ":" + candidates.front())));
    return candidates.front();
  }
  if (!candidates.empty()) {
    throw UsageError(fmt::format("{} holds several {}: {}. Name one, as in {}.", quote(name),
                                 wanted.plural, quote_all(candidates),
                                 quote(name + ":" + candidates.front())));
  }
  // A lone dataset is refused later, with its own reason. So is a broken link, here.
  Paths others = file.variable_paths();
  std::erase_if(others, [&](const std::string& path) { return !file.open(path); });
  if (others.size() == 1) return others.front();
  throw UsageError(fmt::format("{} holds no {}. Its datasets are: {}.", quote(name), wanted.noun,
                               listed(others)));
}

[[noreturn]] void refuse_absent(const InputFile& file, const std::string& path,
                                const Wanted& wanted) {
  // A mistyped slice was taken for part of the name, and its own message is the one that helps.
  if (const std::size_t opening = path.rfind('[');
      opening != std::string::npos && file.find(path.substr(0, opening)))
    Slice::parse(path.substr(opening));
  const Paths candidates = wanted.candidates(file);
  throw UsageError(fmt::format("{} has no dataset {}{}. Its {} are: {}.{}",
                               quote(file.path().string()), quote(path),
                               file.is_group(path) ? " (that is a group)" : "", wanted.plural,
                               listed(candidates), suggestion(path, candidates)));
}

std::string shape_of(const Variable& variable) {
  return fmt::format("{} has the shape ({})", variable.label, fmt::join(variable.sides, ", "));
}

SelectedCells select(const InputFile& file, const std::string& dataset, Slice slice,
                     const Wanted& wanted) {
  std::vector<std::string> warnings;
  std::string path = dataset.empty() ? only_one(file, wanted, warnings) : dataset;
  if (!path.starts_with('/')) path = fmt::format("/{}", path);
  std::shared_ptr<const Variable> variable = file.open(path);
  // What looked like a slice may be the end of the name.
  if (!variable && !slice.empty()) variable = file.find(path + std::exchange(slice, {}).text());
  if (!variable) refuse_absent(file, path, wanted);
  if (!variable->type) {
    throw UsageError(
        fmt::format("{} holds {}, and not numbers. Name a dataset of integers or floats.",
                    variable->label, variable->contents));
  }
  const Sides& sides = variable->sides;
  if (std::any_of(sides.begin(), sides.end(),
                  [](std::int64_t side) { return side < 1 || side > max_grid_side; }) ||
      product_of(sides) > std::int64_t{1} << 59) {
    throw UsageError(
        fmt::format("{}, but each side must be from 1 to 2^40 cells, and the whole at most 2^59.",
                    shape_of(*variable)));
  }
  try {
    return {variable, slice.resolve(sides), slice.named_axes(sides.size()), std::move(warnings)};
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}, and {}", shape_of(*variable), error.what()));
  }
}

// A tiny file may declare any size, and even to find that it is empty takes a look at each chunk.
void require_readable_size(const SelectedCells& cells) {
  const Variable& variable = *cells.variable;
  Sides sides;
  for (const std::size_t axis : kept_axes(cells.selection))
    sides.push_back(cells.selection[axis].count);
  if (sides.size() == 1) sides.insert(sides.begin(), 1);
  if (product_of({sides.end() - 2, sides.end()}) > std::int64_t{1} << 40 ||
      product_of(sides) > max_grid_cells) {
    throw UsageError(fmt::format(
        "cannot read {} cells of {}. The limits are 2^40 in a grid and 2^48 in all. Take a slice.",
        fmt::join(sides, "x"), variable.label));
  }
  const Selection stored = ascending(cells.selection);
  Sides chunks;
  for (std::size_t axis = 0; axis < variable.chunk.size() && axis < stored.size(); ++axis)
    chunks.push_back(chunks_along(stored[axis], std::max<std::int64_t>(variable.chunk[axis], 1)));
  if (product_of(chunks) > std::int64_t{1} << 28) {
    throw UsageError(fmt::format(
        "cannot read {} chunks of {}. The limit is 2^28. Take a slice, or give it larger chunks.",
        product_of(chunks), variable.label));
  }
}

}  // namespace

SelectedCells find_grid(const InputFile& file, const std::string& dataset, const Slice& slice) {
  SelectedCells cells = select(file, dataset, slice, grid);
  if (cells.selection.size() < 2) {
    throw UsageError(fmt::format("{}, but a grid has two dimensions. Name a 2D dataset.",
                                 shape_of(*cells.variable)));
  }
  if (const std::size_t left = kept_axes(cells.selection).size(); left < 2) {
    throw UsageError(fmt::format(
        "{}, and the slice {} leaves {} of its axes, but a grid has two. A range such as 3:4 keeps "
        "its axis.",
        shape_of(*cells.variable), quote(slice.text()), left));
  }
  require_readable_size(cells);
  return cells;
}

SelectedCells find_series(const InputFile& file, const std::string& dataset, const Slice& slice) {
  SelectedCells cells = select(file, dataset, slice, series);
  if (kept_axes(cells.selection).size() != 1) {
    throw UsageError(
        fmt::format("{}, but a series has one axis. Name a 1D dataset, or slice one as in [:,0].",
                    shape_of(*cells.variable)));
  }
  return cells;
}

SelectedCells find_grid_or_series(const InputFile& file, const std::string& dataset,
                                  const Slice& slice) {
  // To list a file's datasets takes a look at each.
  const bool has_only_series = (dataset.empty() || !file.find(dataset)) &&
                               data_grids(file).empty() && !list_grids(file).series.empty();
  SelectedCells cells = select(file, dataset, slice, has_only_series ? only_series : grid);
  if (kept_axes(cells.selection).empty()) {
    throw UsageError(
        fmt::format("{}, and is one number{}, but a grid has two axes and a series one.",
                    shape_of(*cells.variable), slice.empty() ? "" : " at " + quote(slice.text())));
  }
  require_readable_size(cells);
  return cells;
}

SelectedCells find_cells(const InputFile& file, const std::string& dataset, const Slice& slice) {
  return select(file, dataset, slice, grid);
}

GridInfo info_of(const Variable& variable) {
  const Attributes attributes = variable.attributes();
  std::vector<std::string> dimensions = variable.dimension_paths();
  for (std::string& dimension : dimensions) dimension = base_name(dimension);
  return {.dataset = variable.path,
          .sides = variable.sides,
          .chunk = variable.chunk,
          .dimensions = std::move(dimensions),
          .type = *variable.type,
          .codec = variable.codec,
          .units = units_in(attributes),
          .long_name = text_in(attributes, "long_name"),
          .is_encoded = CfDecoding(attributes, *variable.type).is_declared()};
}

GridList list_grids(const InputFile& file) {
  GridList grids;
  std::set<std::pair<std::string, std::string>> references;  // A group, and a name used in it.
  for (const std::string& path : file.variable_paths()) {
    const auto variable = file.find(path);
    if (!variable) continue;
    if (variable->type && variable->sides.size() >= 2) grids.all.push_back(path);
    if (variable->type && variable->sides.size() == 1) grids.series.push_back(path);
    const Attributes attributes = variable->attributes();
    for (const char* role : {"coordinates", "bounds", "climatology"}) {
      for (const std::string& name : words_in(attributes, role))
        references.emplace(path.substr(0, path.rfind('/') + 1), name);
    }
    if (const std::string kind = text_in(attributes, "standard_name");
        kind == "latitude" || kind == "longitude")
      grids.coordinates.insert(path);
  }
  for (const auto& [group, name] : references) {
    if (const auto variable = file.find_near(group, name)) grids.coordinates.insert(variable->path);
  }
  std::erase_if(grids.series, [&](const std::string& path) {
    return grids.coordinates.contains(path) || is_own_coordinate(*file.find(path));
  });
  return grids;
}

Unopenable list_unopenable(const InputFile& file) {
  Unopenable found;
  for (const std::string& path : file.variable_paths()) {
    try {
      file.open(path);
    } catch (const BrokenLink& error) {
      found.links.emplace_back(error.what());
    } catch (const UsageError& error) {
      found.datasets.emplace_back(error.what());
    }
  }
  return found;
}

}  // namespace chunkrun
