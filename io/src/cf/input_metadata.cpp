#include "cf/input_metadata.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <cstring>

#include "cf/cf_decoding.hpp"
#include "cf/coordinates.hpp"
#include "cf/geo_transform.hpp"
#include "chunks/chunk_walk.hpp"

namespace chunkrun {
namespace {

using Names = std::vector<std::string>;

// These name variables that are not carried along.
void erase_references(Attributes& attributes) {
  erase_attributes(attributes, {"ancillary_variables", "cell_measures", "formula_terms", "bounds",
                                "climatology", "coordinates", "grid_mapping"});
}

bool is_whole(const AxisRange& range, std::int64_t side) {
  return range.start == 0 && range.count == side;
}

// A tiny file may declare any size, and a coordinate is read whole before the first step.
bool is_absurd(const Variable& variable, const Selection& selection) {
  Sides chunks;
  const Selection stored = ascending(selection);
  for (std::size_t axis = 0; axis < std::min(stored.size(), variable.chunk.size()); ++axis)
    chunks.push_back(chunks_along(stored[axis], std::max<std::int64_t>(variable.chunk[axis], 1)));
  return product_of(chunks) > 1 << 22 ||
         (stored.size() == 1 && stored[0].count > std::int64_t{1} << 32);
}

Names selected_texts(const Variable& variable, const Selection& selection) {
  // They are read whole, and a sparse file may declare any length.
  constexpr std::int64_t most_cells = std::int64_t{1} << 24;
  if (product_of(variable.sides) > most_cells) throw UsageError("it is too long");
  Names all = variable.texts();
  const AxisRange range = selection.empty() ? AxisRange{0, 1} : selection.front();
  all.resize(std::max(all.size(),
                      static_cast<std::size_t>(selection.empty() ? 1 : variable.sides.front())));
  Names selected;
  for (std::int64_t i = 0; i < range.count; ++i)
    selected.push_back(all[static_cast<std::size_t>(range.at(i))]);
  return selected;
}

class MetadataBuilder {
 public:
  MetadataBuilder(const InputFile& file, const SelectedCells& cells)
      : file_(file), dataset_(*cells.variable), selection_(cells.selection) {}

  Metadata build(bool raw) {
    const Attributes stored = dataset_.attributes();
    Metadata metadata{.attributes = stored, .file_attributes = file_.attributes()};
    const std::vector<Coordinate> coordinates = coordinates_of(file_, dataset_, &metadata.left_out);
    name_axes(coordinates);
    erase_references(metadata.attributes);
    if (!raw) CfDecoding::erase_from(metadata.attributes);
    if (!raw || selection_ != all_of(dataset_.sides))
      erase_attributes(metadata.attributes, {"actual_range"});
    Names listed;
    for (const Coordinate& coordinate : coordinates) {
      const bool is_implied = coordinate.is_dimension && !selection_[coordinate.axes[0]].is_dropped;
      const std::string name = base_name(coordinate.variable->path);
      if (!add_coordinate(coordinate)) {
        metadata.left_out.push_back(name);
      } else if (!is_implied) {
        listed.push_back(name);
      }
    }
    set_words(metadata.attributes, "coordinates", listed);
    set_words(metadata.attributes, "grid_mapping", add_mappings(words_in(stored, "grid_mapping")));
    for (const std::size_t axis : kept_axes(selection_))
      metadata.dimensions.push_back({axis_names_[axis], selection_[axis].count});
    slice_transforms();
    metadata.companions = std::move(companions_);
    return metadata;
  }

 private:
  // A name is used once, since a slice may give its two uses different lengths. An axis that a
  // coordinate lies along must have one, which is what ties the two together.
  void name_axes(const std::vector<Coordinate>& coordinates) {
    for (const std::string& path : dataset_.dimension_paths())
      axis_names_.push_back(contains(axis_names_, base_name(path)) ? "" : base_name(path));
    for (const Coordinate& coordinate : coordinates) {
      for (const std::size_t axis : coordinate.axes) {
        if (!axis_names_[axis].empty()) continue;
        const std::string name = base_name(coordinate.variable->path);
        const bool is_free = coordinate.axes.size() == 1 && !contains(axis_names_, name);
        axis_names_[axis] = is_free ? name : fmt::format("dim_{}", axis);
      }
    }
  }

  bool has(const std::string& name) const {
    return std::any_of(companions_.begin(), companions_.end(),
                       [&](const Companion& companion) { return companion.name == name; });
  }

  // Returns false if its name is taken or its cells cannot be read.
  bool add(const std::shared_ptr<const Variable>& variable, const Selection& selection,
           const Names& names) {
    Companion companion{.name = base_name(variable->path),
                        .type = variable->type.value_or(ElementType::int8),
                        .attributes = variable->attributes()};
    if (has(companion.name) || is_absurd(*variable, selection)) return false;
    std::shared_ptr<CellReader> reader;
    try {
      if (variable->is_text) {
        companion.texts = selected_texts(*variable, selection);
        erase_attributes(companion.attributes, {"_FillValue", "_Encoding"});
      } else {
        reader = variable->open_reader(ascending(selection), 16 * mebibyte);
      }
    } catch (const UsageError&) {
      return false;
    }
    erase_references(companion.attributes);
    if (selection != all_of(variable->sides))
      erase_attributes(companion.attributes, {"actual_range"});
    const std::vector<std::size_t> kept = kept_axes(selection);
    for (const std::size_t axis : kept)
      companion.dimensions.push_back({names[axis], selection[axis].count});
    if (reader)
      companion.read = [variable, reader, selection, kept](std::int64_t first, std::int64_t count,
                                                           void* cells) {
        Selection part = selection;
        if (!kept.empty()) part[kept.front()] = part_of(part[kept.front()], first, count);
        if (count > 0) read_cells(*variable, *reader, part, cells);
      };
    companions_.push_back(std::move(companion));
    return true;
  }

  bool add_coordinate(const Coordinate& coordinate) {
    Selection selection;
    Names names;
    for (const std::size_t axis : coordinate.axes) {
      selection.push_back(selection_[axis]);
      names.push_back(axis_names_[axis]);
    }
    if (!add(coordinate.variable, selection, names)) return false;
    const std::size_t added = companions_.size() - 1;
    for (const char* role : {"bounds", "climatology"}) {
      const auto bounds = bounds_of(file_, *coordinate.variable, role);
      if (bounds && add_bounds(bounds, selection, names))
        set_words(companions_[added].attributes, role, {base_name(bounds->path)});
    }
    return true;
  }

  bool add_bounds(const std::shared_ptr<const Variable>& bounds, Selection selection, Names names) {
    const std::int64_t corners = bounds->sides.back();
    // An interval's ends are in the order of its coordinate.
    const bool is_reversed = selection.size() == 1 && selection.front().step < 0;
    selection.push_back(is_reversed ? AxisRange{corners - 1, corners, -1} : AxisRange{0, corners});
    const std::string name = base_name(bounds->dimension_paths().back());
    names.push_back(name.empty() ? fmt::format("vertices_{}", corners) : name);
    return add(bounds, selection, names);
  }

  bool add_mapping(const std::string& name) {
    const auto variable = file_.find_near(dataset_.path, name);
    if (!variable) return false;
    // xarray lists it among the coordinates too.
    if (has(base_name(variable->path))) return true;
    if (!variable->type || !variable->sides.empty() || !add(variable, {}, {})) {
      // Only its attributes mean anything. GDAL, for one, makes it a character.
      Attributes attributes = variable->attributes();
      CfDecoding::erase_from(attributes);
      companions_.push_back({.name = base_name(variable->path),
                             .type = ElementType::int32,
                             .attributes = std::move(attributes),
                             .read = [](std::int64_t /*first*/, std::int64_t /*count*/,
                                        void* cells) { std::memset(cells, 0, 4); }});
    }
    return true;
  }

  // One that the coordinates contradict is dropped, as that of GDAL's own bottom-up NetCDF is.
  // Readers then work it out from them.
  void slice_transforms() {
    if (selection_.size() < 2) return;
    const std::size_t cols = selection_.size() - 1;
    const std::size_t rows = cols - 1;
    const bool keeps_axes = !selection_[rows].is_dropped && !selection_[cols].is_dropped;
    if (keeps_axes && is_whole(selection_[rows], dataset_.sides[rows]) &&
        is_whole(selection_[cols], dataset_.sides[cols]))
      return;
    for (Companion& companion : companions_) {
      const std::optional<GeoTransform> whole = transform_in(companion.attributes);
      erase_attributes(companion.attributes, {"GeoTransform"});
      if (!whole || !keeps_axes) continue;
      const GeoTransform part = whole->sliced(selection_[rows], selection_[cols]);
      if (part.fits(companions_, {axis_names_[rows], selection_[rows].count},
                    {axis_names_[cols], selection_[cols].count}))
        companion.attributes.push_back(part.attribute());
    }
  }

  // The words are one name, or as in "crs: x y other: lat lon". Returns those that still hold.
  Names add_mappings(const Names& words) {
    Names kept;
    bool is_in_kept_list = false;
    for (const std::string& word : words) {
      const bool starts_list = word.ends_with(':');
      if (starts_list) is_in_kept_list = add_mapping(word.substr(0, word.size() - 1));
      if (words.size() == 1 && !starts_list ? add_mapping(word) : is_in_kept_list)
        kept.push_back(base_name(word));
    }
    return kept;
  }

  const InputFile& file_;
  const Variable& dataset_;
  const Selection& selection_;
  Names axis_names_;
  std::vector<Companion> companions_;
};

}  // namespace

Metadata metadata_of(const InputFile& file, const SelectedCells& cells, bool raw) {
  return MetadataBuilder(file, cells).build(raw);
}

std::vector<double> values_of(const Companion& companion) {
  if (companion.texts) throw UsageError(fmt::format("{} holds text.", quote(companion.name)));
  std::int64_t count = 1;
  for (const Dimension& dimension : companion.dimensions) count *= dimension.size;
  std::vector<std::byte> stored(static_cast<std::size_t>(count * size_of(companion.type)));
  companion.read(0, companion.dimensions.empty() ? 1 : companion.dimensions[0].size, stored.data());
  std::vector<double> values(static_cast<std::size_t>(count));
  CfDecoding(companion.attributes, companion.type).decode(stored.data(), count, values.data());
  return values;
}

}  // namespace chunkrun
