#include <fmt/core.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/hdf5_input.hpp>

#include "cell_sizes.hpp"
#include "cf_decoding.hpp"
#include "coordinates.hpp"
#include "input_metadata.hpp"
#include "source_file.hpp"

namespace chunkrun {

struct Hdf5Input::Dataset {
  Dataset(std::shared_ptr<const InputFile> opened, const std::string& wanted,
          const InputOptions& options)
      : file(std::move(opened)),
        cells(find_grid(*file, wanted, options.slice)),
        variable(*cells.variable),
        axes(kept_axes(cells.selection)),
        files(variable.files()),
        reader(variable.open_reader(ascending(cells.selection), options.most_cache_bytes)),
        raw(options.raw),
        decoding(raw ? Attributes{} : variable.attributes(), *variable.type) {}

  std::size_t row_axis() const { return axes[axes.size() - 2]; }
  std::size_t col_axis() const { return axes.back(); }
  Shape shape() const {
    return {cells.selection[row_axis()].count, cells.selection[col_axis()].count};
  }

  std::shared_ptr<const InputFile> file;
  SelectedCells cells;
  const Variable& variable;
  std::vector<std::size_t> axes;  // Those that the slice leaves.
  std::vector<std::filesystem::path> files;
  std::unique_ptr<CellReader> reader;
  bool raw;
  CfDecoding decoding;
};

class Hdf5Input::Source final : public TileSource {
 public:
  Source(std::shared_ptr<const Dataset> dataset, ElementType type, std::int64_t slice_index)
      : dataset_(std::move(dataset)), type_(type), plane_(dataset_->cells.selection) {
    for (std::size_t axis = dataset_->row_axis(); axis-- > 0;) {
      const std::int64_t count = plane_[axis].count;
      plane_[axis] = part_of(plane_[axis], slice_index % count, 1);
      slice_index /= count;
    }
  }

  Shape shape() const override { return dataset_->shape(); }
  ElementType type() const override { return type_; }
  bool reads_in_parallel() const override { return true; }

  bool is_uniform(const Box& region) const override {
    return dataset_->reader->is_unwritten(ascending(selection_of(region)));
  }

  void read(const Box& region, void* cells) override {
    if (region.empty()) return;
    const ElementType stored = *dataset_->variable.type;
    if (type_ == stored && !dataset_->decoding.changes_values()) return read_stored(region, cells);
    auto* values = static_cast<std::byte*>(cells);
    if (size_of(stored) > size_of(type_)) return read_narrowing(region, values);
    // The stored numbers go at the end, where each is used before a value overwrites it.
    std::byte* numbers = values + region.cells() * (size_of(type_) - size_of(stored));
    read_stored(region, numbers);
    decode(numbers, region.cells(), values);
  }

 private:
  Selection selection_of(const Box& region) const {
    Selection selection = plane_;
    AxisRange& rows = selection[dataset_->row_axis()];
    AxisRange& cols = selection[dataset_->col_axis()];
    rows = part_of(rows, region.top, region.rows());
    cols = part_of(cols, region.left, region.cols());
    return selection;
  }

  void read_stored(const Box& region, void* numbers) const {
    read_cells(dataset_->variable, *dataset_->reader, selection_of(region), numbers);
  }

  void decode(const std::byte* numbers, std::int64_t count, void* values) const {
    if (type_ == ElementType::float32) {
      dataset_->decoding.decode(numbers, count, static_cast<float*>(values));
    } else {
      dataset_->decoding.decode(numbers, count, static_cast<double*>(values));
    }
  }

  // The stored numbers are wider than their values, so they pass through a buffer in bands.
  void read_narrowing(const Box& region, std::byte* values) const {
    const std::int64_t row_bytes = region.cols() * size_of(*dataset_->variable.type);
    const std::int64_t rows =
        std::clamp<std::int64_t>(512 * kibibyte / row_bytes, 1, region.rows());
    std::vector<std::byte> numbers(static_cast<std::size_t>(rows * row_bytes));
    for (std::int64_t top = region.top; top < region.bottom; top += rows) {
      const Box band = Box{top, region.left, top + rows, region.right}.clipped(region);
      read_stored(band, numbers.data());
      decode(numbers.data(), band.cells(), values);
      values += band.cells() * size_of(type_);
    }
  }

  std::shared_ptr<const Dataset> dataset_;
  ElementType type_;
  Selection plane_;
};

Hdf5Input::Hdf5Input(const std::filesystem::path& file, const std::string& dataset,
                     const InputOptions& options)
    : dataset_(std::make_shared<const Dataset>(open_input_file(file), dataset, options)) {}

Hdf5Input::Hdf5Input(const NamedSource& source, const InputOptions& options)
    : dataset_(std::make_shared<const Dataset>(file_of(source), source.dataset, options)) {}

const std::string& Hdf5Input::dataset() const {
  return dataset_->variable.path;
}

const std::vector<std::filesystem::path>& Hdf5Input::files() const {
  return dataset_->files;
}

std::int64_t Hdf5Input::cache_bytes() const {
  return dataset_->reader->cache_bytes();
}

std::int64_t Hdf5Input::chunks_decoded() const {
  return dataset_->reader->chunks_decoded();
}

std::vector<std::int64_t> Hdf5Input::sides() const {
  Sides sides;
  for (const std::size_t axis : dataset_->axes)
    sides.push_back(dataset_->cells.selection[axis].count);
  return sides;
}

Shape Hdf5Input::shape() const {
  return dataset_->shape();
}

std::int64_t Hdf5Input::slice_count() const {
  return product_of(sides()) / shape().cells();
}

ElementType Hdf5Input::stored_type() const {
  return *dataset_->variable.type;
}

bool Hdf5Input::is_encoded() const {
  return dataset_->decoding.changes_values();
}

std::shared_ptr<TileSource> Hdf5Input::source(ElementType type, std::int64_t slice_index) const {
  if (type != ElementType::float32 && type != ElementType::float64 &&
      (type != stored_type() || is_encoded())) {
    throw UsageError(fmt::format("{} cannot be read as {}. Use float32 or float64.",
                                 dataset_->variable.label, name_of(type)));
  }
  if (slice_index < 0 || slice_index >= slice_count()) {
    throw UsageError(fmt::format("{} has no 2D slice {}. They are numbered from 0 to {}.",
                                 dataset_->variable.label, slice_index, slice_count() - 1));
  }
  return std::make_shared<Source>(dataset_, type, slice_index);
}

Metadata Hdf5Input::metadata() const {
  return metadata_of(*dataset_->file, dataset_->cells, dataset_->raw);
}

std::optional<CellSizes> Hdf5Input::cell_sizes() const {
  return cell_sizes_of(*dataset_->file, dataset_->cells);
}

std::vector<double> read_series(const std::filesystem::path& file, const std::string& dataset,
                                const Slice& slice) {
  const auto input = open_input_file(file);
  const SelectedCells cells = find_series(*input, dataset, slice);
  constexpr std::int64_t longest = std::int64_t{1} << 27;
  if (product_of(counts_of(cells.selection)) > longest) {
    throw UsageError(fmt::format("{} is too long for a series. Take part of it, as in [:{}].",
                                 cells.variable->label, longest));
  }
  // This refuses a virtual dataset that lacks a source.
  cells.variable->files();
  return read_values(*cells.variable, cells.selection);
}

std::vector<std::filesystem::path> files_of_series(const std::filesystem::path& file,
                                                   const std::string& dataset, const Slice& slice) {
  return find_series(*open_input_file(file), dataset, slice).variable->files();
}

FileInfo describe_file(const std::filesystem::path& file) {
  const auto input = open_input_file(file);
  const GridList grids = list_grids(*input);
  FileInfo info{.format = input->format()};
  for (const std::string& path : grids.all) {
    const auto variable = input->open(path);
    const Attributes attributes = variable->attributes();
    std::vector<std::string> dimensions = variable->dimension_paths();
    for (std::string& dimension : dimensions) dimension = base_name(dimension);
    info.grids.push_back({.dataset = path,
                          .sides = variable->sides,
                          .chunk = variable->chunk,
                          .dimensions = std::move(dimensions),
                          .type = *variable->type,
                          .codec = variable->codec,
                          .units = units_in(attributes),
                          .long_name = text_in(attributes, "long_name"),
                          .is_encoded = CfDecoding(attributes, *variable->type).changes_values(),
                          .is_coordinate = grids.coordinates.contains(path)});
  }
  return info;
}

}  // namespace chunkrun
