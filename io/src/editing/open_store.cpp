#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/core/tiling.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/open_store.hpp>

#include "cf/coordinates.hpp"
#include "cf/find_dataset.hpp"
#include "cf/recoding.hpp"
#include "editing/edited_file.hpp"
#include "formats/formats.hpp"
#include "hdf5/hdf5_editor.hpp"
#include "output/chosen_fill.hpp"
#include "zarr/zarr_file.hpp"
#include "zarr_writing/zarr_editor.hpp"

namespace chunkrun {
namespace {

std::unique_ptr<FileEditor> open_editor(const std::filesystem::path& path) {
  if (is_zarr_node(path)) return open_zarr_editor(path);
  const std::string format = open_input_file(path)->format();
  if (contains(std::array{"HDF5", "NetCDF-4", "HDF-EOS5", "MATLAB 7.3"}, format))
    return open_hdf5_editor(path);
  throw UsageError(
      fmt::format("{} is {}, and only Zarr, HDF5 and NetCDF-4 can be changed in place. Copy it to "
                  "one of those first, with a job of no steps.",
                  quote(path.string()), format));
}

std::shared_ptr<const Variable> array_named(const InputFile& file, const std::string& name) {
  if (auto array = name.empty() ? nullptr : file.open(path_from_root(name))) return array;
  return find_cells(file, name, {}).variable;
}

Sides chunk_for_new(const Sides& sides) {
  constexpr std::int64_t cells = 1 << 16;
  Sides chunk(sides.size(), 1);
  if (sides.size() == 1) chunk[0] = std::min(sides[0], cells);
  if (sides.size() < 2) return chunk;
  const Shape plane = tile_of_area({sides[sides.size() - 2], sides.back()}, cells);
  chunk[sides.size() - 2] = plane.rows;
  chunk.back() = plane.cols;
  return chunk;
}

void check_new_array(const GridInfo& array, const Sides& chunk) {
  const auto refuse = [&](std::string_view rule) {
    throw UsageError(fmt::format("{} cannot be added: {}.", quote(array.dataset), rule));
  };
  const Sides& sides = array.sides;
  if (path_from_root(array.dataset) == "/") refuse("it needs a name");
  if (chunk.size() != sides.size() ||
      (!array.dimensions.empty() && array.dimensions.size() != sides.size()))
    refuse("it needs a chunk's side and a dimension for every axis, or for none");
  for (const std::string& name : array.dimensions) {
    if (name.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
      refuse("a dimension's name has no slash");
  }
  for (std::size_t axis = 0; axis < sides.size(); ++axis) {
    if (chunk[axis] < 1 || chunk[axis] > sides[axis])
      refuse("each side of a chunk must be from 1 to the array's");
  }
  if (product_of(chunk) > 64 * mebibyte / size_of(array.type)) refuse("a chunk has 64 MiB at most");
}

std::vector<std::size_t> long_axes(const Sides& sides) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < sides.size(); ++axis) {
    if (sides[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

Recoding recoding_for(const NumberSource& source, const Variable& array, bool raw) {
  if (raw) return {CfDecoding({}, source.type), CfDecoding({}, *array.type), array.label};
  return {CfDecoding(source.attributes, source.type, source.has_default_fill),
          CfDecoding(array.attributes(), *array.type, array.has_default_fill), array.label};
}

void check_units(const NumberSource& source, const Variable& array, const Warn& warn) {
  const std::string given = units_in(source.attributes);
  const std::string own = units_in(array.attributes());
  if (given.empty() || own.empty() || given == own) return;
  const std::string difference = fmt::format("{} is in {}, and {} is in {}", source.label,
                                             quote(given), array.label, quote(own));
  if (own.find(" since ") != std::string::npos)
    throw UsageError(difference + ". Give the times the same units.");
  warn(difference + ". The values are not converted.");
}

void warn_if_rounded(const Recoding& recoding, const Variable& array, const Warn& warn) {
  if (recoding.has_rounded())
    warn(fmt::format("{} is {}, so fractions were rounded.", array.label, name_of(*array.type)));
}

}  // namespace

OpenStore::OpenStore(const std::filesystem::path& path, Options options)
    : options_(std::move(options)) {
  options_.warn = once_each(options_.warn);
  std::unique_ptr<FileEditor> editor = options_.writes ? open_editor(path) : nullptr;
  std::shared_ptr<const InputFile> committed = editor ? editor->open_file() : open_input_file(path);
  file_ =
      std::make_shared<EditedFile>(std::move(committed), std::move(editor),
                                   EditLimits{options_.memory, options_.patience, options_.stop});
}

OpenStore::~OpenStore() {
  file_->close();
}

std::vector<std::string> OpenStore::arrays() const {
  std::vector<std::string> paths = file_->variable_paths();
  std::erase_if(paths, [&](const std::string& path) {
    const auto array = file_->find(path);
    return array ? !array->type : !file_->fails_to_open(path);
  });
  return paths;
}

GridInfo OpenStore::describe(const std::string& name) const {
  const auto array = array_named(*file_, name);
  return info_of(*(array->type ? array : find_cells(*file_, name, {}).variable));
}

void OpenStore::add(const GridInfo& array, Compression compression,
                    std::optional<long double> nodata) {
  constexpr std::size_t most_axes = 32;
  const Sides& sides = array.sides;
  if (sides.size() > most_axes || product_of(sides) > max_grid_cells ||
      std::ranges::any_of(sides,
                          [](std::int64_t side) { return side < 1 || side > max_grid_side; })) {
    throw UsageError(
        fmt::format("{} cannot be added: it may have 32 sides from 1 to 2^40, and 2^48 cells.",
                    quote(array.dataset)));
  }
  const Sides chunk = array.chunk.empty() ? chunk_for_new(sides) : array.chunk;
  check_new_array(array, chunk);
  compression.check();
  NewArray added{{path_from_root(array.dataset), array.type, sides, chunk, std::nullopt,
                  nodata ? nodata_bits(*nodata, array.type, array.dataset) : 0, compression},
                 array.dimensions,
                 nodata.has_value()};
  added.dimensions.resize(sides.size());
  file_->add(added);
}

void OpenStore::remove(const std::string& name) {
  if (name.empty()) throw UsageError("the array to remove needs a name.");
  file_->remove(*array_named(*file_, name));
}

Attributes OpenStore::attributes(const std::string& name) const {
  const std::string path = path_from_root(name);
  return file_->is_group(path) ? file_->group_attributes(path)
                               : array_named(*file_, path)->attributes();
}

std::string OpenStore::edit_attribute(const std::string& owner, const std::string& name,
                                      std::optional<Attribute> value) {
  const std::string path = path_from_root(owner);
  if (const auto* numbers = value ? std::get_if<Numbers>(&value->value) : nullptr;
      numbers != nullptr && std::ssize(numbers->bytes) % size_of(numbers->type) != 0)
    throw UsageError(fmt::format("the bytes of the attribute {} are not whole numbers of its type.",
                                 quote(name)));
  if (file_->is_group(path)) {
    file_->edit_attribute(path, name, std::move(value));
    return "";
  }
  const auto array = array_named(*file_, path);
  // Readers of NetCDF and Zarr need a `_FillValue` to have its array's type.
  if (value && name == "_FillValue" && array->type) {
    const std::vector<long double> numbers = numbers_in({*value}, name);
    if (numbers.size() != 1) throw UsageError("a _FillValue is one number.");
    value = fill_attribute(nodata_bits(numbers[0], *array->type, array->path), *array->type);
  }
  file_->edit_attribute(array->path, name, std::move(value));
  return contains(cf_encoding_names, name) ? array->path : "";
}

OpenStore::Region OpenStore::region(const std::string& name, const Slice& slice) const {
  const SelectedCells cells = find_cells(*file_, name.empty() ? name : path_from_root(name), slice);
  for (const std::string& warning : cells.warnings) options_.warn(warning);
  return {cells.variable->path, cells.selection};
}

InputDataset OpenStore::input(const std::string& name, const InputOptions& options) const {
  return {file_, name, options};
}

NumberSource OpenStore::lined_up(NumberSource line, const Region& region) const {
  const std::optional<LineEnds> own =
      ends_of_line(*file_, *file_->open(region.path), region.ranges);
  if (!own || !line.ends) return line;
  const auto is_near = [&](double one, double other) {
    return std::abs(one - other) <= 1e-6 * std::max(std::abs(own->first), std::abs(own->second));
  };
  if (is_near(line.ends->first, own->first) && is_near(line.ends->second, own->second)) return line;
  if (!is_near(line.ends->first, own->second) || !is_near(line.ends->second, own->first)) {
    options_.warn(
        fmt::format("{} runs from {} to {}, and the cells that it replaces from {} to {}. It is "
                    "matched to them by position.",
                    line.label, line.ends->first, line.ends->second, own->first, own->second));
    return line;
  }
  options_.warn(fmt::format(
      "{} is flipped, to line up with {}. Align by position to take its cells as they are stored.",
      line.label, quote(region.path)));
  line.read = [read = line.read, sides = line.sides, width = size_of(line.type)](Selection box,
                                                                                 std::byte* cells) {
    for (std::size_t axis = 0; axis < box.size(); ++axis)
      box[axis].start = sides[axis] - box[axis].start - box[axis].count;
    read(box, cells);
    reverse_axis(cells, {product_of(counts_of(box))}, 0, width);
  };
  return line;
}

void OpenStore::read(const Region& region, std::byte* cells) const {
  file_->read(*file_->open(region.path), region.ranges, cells);
}

void OpenStore::write(const Region& region, const NumberSource& source, bool raw) {
  const auto array = file_->open(region.path);
  const Sides counts = counts_of(region.ranges);
  const std::vector<std::size_t> own_axes = long_axes(counts);
  const std::vector<std::size_t> source_axes = long_axes(source.sides);
  if (!std::ranges::equal(own_axes, source_axes, [&](std::size_t own, std::size_t other) {
        return counts[own] == source.sides[other];
      })) {
    throw UsageError(fmt::format(
        "{} is {}, but the cells that it is to replace in {} are {}. Slice one to match the other.",
        source.label, fmt::join(source.sides, "x"), array->label, fmt::join(counts, "x")));
  }
  if (!raw) check_units(source, *array, options_.warn);
  const Recoding recoding = recoding_for(source, *array, raw);
  file_->write(*array, region.ranges, [&](const Selection& places, std::byte* cells) {
    Selection box = all_of(source.sides);
    for (std::size_t i = 0; i < own_axes.size(); ++i) box[source_axes[i]] = places[own_axes[i]];
    if (recoding.changes_nothing()) return source.read(box, cells);
    const std::int64_t count = product_of(counts_of(box));
    std::vector<std::byte> numbers(static_cast<std::size_t>(count * size_of(source.type)));
    source.read(box, numbers.data());
    recoding.recode(numbers.data(), count, cells);
  });
  warn_if_rounded(recoding, *array, options_.warn);
}

void OpenStore::fill(const Region& region, const NumberSource& source, bool raw) {
  const auto array = file_->open(region.path);
  const Recoding recoding = recoding_for(source, *array, raw);
  std::uint64_t given = 0;
  std::uint64_t stored = 0;
  source.read(all_of(source.sides), reinterpret_cast<std::byte*>(&given));
  recoding.recode(reinterpret_cast<const std::byte*>(&given), 1,
                  reinterpret_cast<std::byte*>(&stored));
  file_->fill(*array, region.ranges, stored);
  warn_if_rounded(recoding, *array, options_.warn);
}

void OpenStore::write_as_one(const std::string& path, const std::function<void()>& writes) {
  file_->write_as_one(*file_->open(path), writes);
}

void OpenStore::commit() {
  file_->commit();
}

void OpenStore::discard() {
  file_->discard();
}

}  // namespace chunkrun
