#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/hdf5_input.hpp>

#include "cf/cf_decoding.hpp"
#include "cf/coordinates.hpp"
#include "cf/encoding_warnings.hpp"
#include "cf/input_metadata.hpp"
#include "ground/alignment.hpp"
#include "ground/cell_sizes.hpp"
#include "input/source_file.hpp"

namespace chunkrun {

struct Hdf5Input::Dataset {
  Dataset(std::shared_ptr<const InputFile> opened, const std::string& wanted,
          const InputOptions& options)
      : file(std::move(opened)),
        cells(find_grid(*file, wanted, options.slice)),
        variable(*cells.variable),
        axes(kept_axes(cells.selection)),

        reader(variable.open_reader(ascending(cells.selection), options.most_cache_bytes)),
        raw(options.raw),
        decoding(raw ? Attributes{} : variable.attributes(), *variable.type,
                 !raw && variable.has_default_fill),
        warnings(cells.warnings) {
    if (raw) return;
    for (std::string& warning : encoding_warnings(*file, variable, decoding))
      warnings.push_back(std::move(warning));
  }

  const GridAxes& grid_axes() const {
    if (!described_axes) described_axes.emplace(*file, cells);
    return *described_axes;
  }

  std::vector<std::string> warnings_for(std::optional<ElementType> type) const {
    std::vector<std::string> all = warnings;
    if (type == ElementType::float32 && decoding.merges_counts_in_float32()) {
      all.push_back(
          fmt::format("{} is packed in steps of {:.3g} about {:.9g}, which float32 cannot tell "
                      "apart. Pass --precision float64.",
                      variable.label, decoding.scale(), decoding.offset()));
    }
    return all;
  }

  std::size_t row_axis() const { return axes[axes.size() - 2]; }
  std::size_t col_axis() const { return axes.back(); }
  Shape shape() const {
    return {cells.selection[row_axis()].count, cells.selection[col_axis()].count};
  }

  std::shared_ptr<const InputFile> file;
  SelectedCells cells;
  const Variable& variable;
  std::vector<std::size_t> axes;  // Those that the slice leaves.

  std::unique_ptr<CellReader> reader;
  bool raw;
  CfDecoding decoding;
  std::vector<std::string> warnings;
  mutable std::optional<GridAxes> described_axes;
};

struct Hdf5Input::Turned {
  Turn turn;
  Hdf5Input first;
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
  std::vector<std::string> warnings() const override { return dataset_->warnings_for(type_); }

  bool is_uniform(const Box& region) const override {
    return dataset_->reader->is_unwritten(ascending(selection_of(region)));
  }

  void read(const Box& region, void* cells) override {
    if (region.empty()) return;
    const ElementType stored = *dataset_->variable.type;
    const bool is_real = type_ == ElementType::float32 || type_ == ElementType::float64;
    if (type_ == stored && !(is_real && dataset_->decoding.changes_values()))
      return read_stored(region, cells);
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

const std::string& Hdf5Input::label() const {
  return dataset_->variable.label;
}

std::vector<std::filesystem::path> Hdf5Input::files() const {
  std::vector<std::filesystem::path> all = dataset_->variable.files();
  for (const Coordinate& coordinate : dataset_->grid_axes().coordinates()) {
    try {
      for (std::filesystem::path& file : coordinate.variable->files())
        all.push_back(std::move(file));
    } catch (const UsageError&) {
      continue;  // The coordinate is left out, with a warning.
    }
  }
  return all;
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
  if (turned_ && turned_->turn.transposes) std::swap(sides[sides.size() - 2], sides.back());
  return sides;
}

Shape Hdf5Input::shape() const {
  const Sides all = sides();
  return {all[all.size() - 2], all.back()};
}

std::int64_t Hdf5Input::slice_count() const {
  return product_of(sides()) / shape().cells();
}

ElementType Hdf5Input::stored_type() const {
  return *dataset_->variable.type;
}

bool Hdf5Input::is_encoded() const {
  return dataset_->decoding.is_declared();
}

bool Hdf5Input::has_default_fill() const {
  return dataset_->decoding.masks_default_fill();
}

Shape Hdf5Input::chunk_shape() const {
  const Sides& chunk = dataset_->variable.chunk;
  if (chunk.empty()) return {1, 1};
  const auto along = [&](std::size_t axis) {
    return ceil_div(chunk[axis], std::abs(dataset_->cells.selection[axis].step));
  };
  const Shape stored{along(dataset_->row_axis()), along(dataset_->col_axis())};
  return turned_ && turned_->turn.transposes ? Shape{stored.cols, stored.rows} : stored;
}

std::vector<std::string> Hdf5Input::warnings(std::optional<ElementType> type) const {
  return dataset_->warnings_for(type);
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
  return turned(std::make_shared<Source>(dataset_, type, slice_index),
                turned_ ? turned_->turn : Turn{});
}

Metadata Hdf5Input::metadata() const {
  Metadata own = metadata_of(*dataset_->file, dataset_->cells, dataset_->raw);
  return turned_ ? with_grid_of(std::move(own), turned_->first.metadata()) : own;
}

Ground Hdf5Input::ground() const {
  return turned_ ? turned_->first.ground() : ground_of(dataset_->grid_axes());
}

std::optional<double> Hdf5Input::metres_in_value() const {
  return dataset_->grid_axes().metres_in_value();
}

std::optional<std::string> Hdf5Input::axis_order_warning() const {
  return dataset_->grid_axes().order_warning();
}

Hdf5Input Hdf5Input::lined_up_with(const Hdf5Input& first, const Warn& warn) const {
  const Alignment alignment = alignment_of(dataset_->grid_axes(), first.dataset_->grid_axes());
  for (const std::string& warning : alignment.warnings) warn(warning);
  Hdf5Input result = *this;
  if (alignment.turn != Turn{})
    result.turned_ = std::make_shared<Turned>(Turned{alignment.turn, first});
  return result;
}

bool Hdf5Input::is_transposed() const {
  return turned_ ? turned_->first.is_transposed() : dataset_->grid_axes().is_transposed();
}

bool Hdf5Input::has_coordinates() const {
  const std::vector<Coordinate>& all = dataset_->grid_axes().coordinates();
  return std::any_of(all.begin(), all.end(), [&](const Coordinate& coordinate) {
    return std::any_of(coordinate.axes.begin(), coordinate.axes.end(), [&](std::size_t axis) {
      return axis == dataset_->row_axis() || axis == dataset_->col_axis();
    });
  });
}

FileInfo describe_file(const std::filesystem::path& file) {
  const auto input = open_input_file(file);
  const GridList grids = list_grids(*input);
  const Unopenable unopenable = list_unopenable(*input);
  FileInfo info{.format = input->format(), .warnings = unopenable.datasets};
  info.warnings.insert(info.warnings.end(), unopenable.links.begin(), unopenable.links.end());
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
                          .is_encoded = CfDecoding(attributes, *variable->type).is_declared(),
                          .is_coordinate = grids.coordinates.contains(path)});
  }
  return info;
}

}  // namespace chunkrun
