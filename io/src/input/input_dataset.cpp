#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/input_dataset.hpp>
#include <chunkrun/io/stacks.hpp>
#include <chunkrun/io/volumes.hpp>
#include <mutex>

#include "arrays/array_reader.hpp"
#include "cf/cf_decoding.hpp"
#include "cf/coordinates.hpp"
#include "cf/input_metadata.hpp"
#include "ground/alignment.hpp"
#include "ground/cell_coordinates.hpp"
#include "ground/cell_sizes.hpp"
#include "input/open_input.hpp"
#include "input/source_file.hpp"
#include "joined/file_pattern.hpp"
#include "joined/joined_reader.hpp"

namespace chunkrun {

namespace {

SelectedCells as_asked(SelectedCells cells, const InputOptions& options) {
  if (!options.slice_fixes_order) cells.is_named.assign(cells.is_named.size(), false);
  if (auto stored = options.raw ? cells.variable->undecoded() : nullptr)
    cells.variable = std::move(stored);
  return cells;
}

}  // namespace

struct InputDataset::Dataset {
  Dataset(std::shared_ptr<const InputFile> opened, const std::string& wanted,
          const InputOptions& options)
      : file(std::move(opened)),
        cells(as_asked(
            (options.may_be_series ? find_grid_or_series : find_grid)(*file, wanted, options.slice),
            options)),
        variable(*cells.variable),
        axes(kept_axes(cells.selection)),
        raw(options.raw),
        decoding(raw ? Attributes{} : variable.attributes(), *variable.type,
                 !raw && variable.has_default_fill),
        warnings(cells.warnings) {
    for (std::string& warning : reading_warnings(*file, variable, decoding, raw))
      warnings.push_back(std::move(warning));
  }

  const GridAxes& grid_axes() const {
    const std::lock_guard lock(mutex);
    if (!described_axes) described_axes.emplace(*file, cells);
    return *described_axes;
  }

  std::vector<std::string> warnings_for(std::optional<ElementType> type) const {
    std::vector<std::string> all = warnings;
    if (type == ElementType::float32 && decoding.merges_counts_in_float32()) {
      all.push_back(
          fmt::format("{} is packed in steps of {:.3g} about {:.9g}, which float32 cannot tell "
                      "apart. Compute in float64.",
                      variable.label, decoding.scale(), decoding.offset()));
    }
    return all;
  }

  std::size_t row_axis() const { return axes[axes.size() - 2]; }
  std::size_t col_axis() const { return axes.back(); }
  Shape shape() const {
    return {axes.size() == 1 ? 1 : cells.selection[row_axis()].count,
            cells.selection[col_axis()].count};
  }

  std::shared_ptr<const InputFile> file;
  SelectedCells cells;
  const Variable& variable;
  std::vector<std::size_t> axes;  // Those that the slice leaves.

  bool raw;
  CfDecoding decoding;
  std::vector<std::string> warnings;
  mutable std::mutex mutex;
  mutable std::optional<GridAxes> described_axes;
};

struct InputDataset::Turned {
  Turn turn;
  InputDataset first;
};

// Some slices, one below another.
class InputDataset::Source final : public TileSource {
 public:
  Source(const InputDataset& input, ElementType type, std::int64_t first_slice, std::int64_t count)
      : input_(input),
        dataset_(input.dataset_),
        type_(type),
        first_slice_(first_slice),
        count_(count) {}

  Shape shape() const override { return {count_ * dataset_->shape().rows, dataset_->shape().cols}; }
  ElementType type() const override { return type_; }
  bool reads_in_parallel() const override { return true; }
  std::vector<std::string> warnings() const override { return dataset_->warnings_for(type_); }

  std::shared_ptr<const Provenance> provenance() const override {
    return std::make_shared<Provenance>(Provenance{input_.description()});
  }

  bool is_uniform(const Box& region) const override {
    const std::vector<Selection> selections = selections_of(region);
    // Joined files may differ in what their unwritten cells read as.
    if (selections.size() > 1 && joined_reader() != nullptr) return false;
    return std::ranges::all_of(selections, [&](const Selection& selection) {
      return input_.reader_->is_unwritten(ascending(selection));
    });
  }

  void read(const Box& region, void* cells) override {
    if (region.empty()) return;
    if (JoinedReader* joined = joined_reader(); joined != nullptr && joined->decodes())
      return read_decoded(*joined, region, static_cast<std::byte*>(cells));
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
  JoinedReader* joined_reader() const { return dynamic_cast<JoinedReader*>(input_.reader_.get()); }

  // Whole slices that follow one another are read together, so a chunk that spans them is visited
  // once.
  std::vector<Selection> selections_of(const Box& region) const {
    if (dataset_->axes.size() == 1) {
      Selection selection = dataset_->cells.selection;
      AxisRange& along = selection[dataset_->col_axis()];
      along = part_of(along, region.left, region.cols());
      return {selection};
    }
    const std::int64_t rows = dataset_->shape().rows;
    std::vector<Selection> selections;
    for (std::int64_t top = region.top; top < region.bottom;) {
      Selection& selection = selections.emplace_back(dataset_->cells.selection);
      const std::int64_t part_rows = std::min(rows - top % rows, region.bottom - top);
      std::int64_t whole_slices = part_rows == rows ? (region.bottom - top) / rows : 1;
      std::int64_t taken = 1;
      std::int64_t slice = first_slice_ + top / rows;
      for (std::size_t axis = dataset_->row_axis(); axis-- > 0;) {
        const std::int64_t count = selection[axis].count;
        const std::int64_t run = std::min(whole_slices, count - slice % count);
        selection[axis] = part_of(selection[axis], slice % count, run);
        taken *= run;
        whole_slices = run == count ? whole_slices / count : 1;
        slice /= count;
      }
      AxisRange& down = selection[dataset_->row_axis()];
      AxisRange& across = selection[dataset_->col_axis()];
      down = part_of(down, top % rows, part_rows);
      across = part_of(across, region.left, region.cols());
      top += taken * part_rows;
    }
    return selections;
  }

  void read_stored(const Box& region, void* numbers) const {
    auto* next = static_cast<std::byte*>(numbers);
    for (const Selection& selection : selections_of(region)) {
      read_cells(dataset_->variable, *input_.reader_, selection, next);
      next += product_of(counts_of(selection)) * size_of(*dataset_->variable.type);
    }
  }

  // Each file is decoded straight to type_, as it would be alone.
  void read_decoded(JoinedReader& reader, const Box& region, std::byte* values) const {
    for (const Selection& selection : selections_of(region)) {
      reader.read_as(selection, type_, values);
      values += product_of(counts_of(selection)) * size_of(type_);
    }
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

  InputDataset input_;
  std::shared_ptr<const Dataset> dataset_;
  ElementType type_;
  std::int64_t first_slice_;
  std::int64_t count_;
};

InputDataset::InputDataset(const std::filesystem::path& file, const std::string& dataset,
                           const InputOptions& options)
    : InputDataset(open_for_grid(file, dataset, options.raw, options.may_be_series), dataset,
                   options) {}

InputDataset::InputDataset(std::shared_ptr<const InputFile> file, const std::string& dataset,
                           const InputOptions& options)
    : dataset_(std::make_shared<const Dataset>(std::move(file), dataset, options)),
      reader_(dataset_->variable.open_reader(ascending(dataset_->cells.selection),
                                             options.most_cache_bytes)) {
  if (options.scratch) reader_->use_scratch(*options.scratch, options.on_warning);
}

InputDataset::InputDataset(const NamedSource& source, const InputOptions& options)
    : InputDataset(file_of(source), source.dataset, options) {
  if (!source.array || source.array->chunk.empty() || !options.on_warning ||
      caches_chunks(*source.array, options.most_cache_bytes))
    return;
  options.on_warning(
      fmt::format("the chunks of {} are too large to cache in the host's budget, so each is "
                  "visited many times. Give it smaller chunks, or the host more memory.",
                  label()));
}

InputDataset InputDataset::description() const {
  InputDataset copy = *this;
  copy.reader_.reset();
  return copy;
}

const std::string& InputDataset::dataset() const {
  return dataset_->variable.path;
}

const std::string& InputDataset::label() const {
  return dataset_->variable.label;
}

std::vector<std::filesystem::path> InputDataset::files() const {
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

std::int64_t InputDataset::cache_bytes() const {
  return reader_->cache_bytes();
}

std::int64_t InputDataset::chunks_decoded() const {
  return reader_->chunks_decoded();
}

std::vector<std::int64_t> InputDataset::sides() const {
  Sides sides;
  for (const std::size_t axis : dataset_->axes)
    sides.push_back(dataset_->cells.selection[axis].count);
  if (turned_ && turned_->turn.transposes) std::swap(sides[sides.size() - 2], sides.back());
  return sides;
}

Shape InputDataset::shape() const {
  const Sides all = sides();
  return {all.size() == 1 ? 1 : all[all.size() - 2], all.back()};
}

std::int64_t InputDataset::slice_count() const {
  return product_of(sides()) / shape().cells();
}

ElementType InputDataset::stored_type() const {
  return *dataset_->variable.type;
}

bool InputDataset::is_encoded() const {
  return dataset_->decoding.is_declared();
}

bool InputDataset::has_default_fill() const {
  return dataset_->decoding.masks_default_fill();
}

std::optional<ElementType> InputDataset::integer_type() const {
  const CfDecoding& decoding = dataset_->decoding;
  const bool is_packed = decoding.scale() != 1 || decoding.offset() != 0;
  if (!is_integer(stored_type()) || is_packed) return std::nullopt;
  return decoding.meant_type();
}

std::optional<long double> InputDataset::nodata() const {
  const CfDecoding& decoding = dataset_->decoding;
  for (const long double number : decoding.missing_numbers()) {
    if (decoding.could_store(number)) return number;
  }
  return std::nullopt;
}

Shape InputDataset::chunk_shape() const {
  const Sides& chunk = dataset_->variable.chunk;
  if (chunk.empty()) return {1, 1};
  const auto along = [&](std::size_t axis) {
    return ceil_div(chunk[axis], std::abs(dataset_->cells.selection[axis].step));
  };
  const Shape stored{is_series() ? 1 : along(dataset_->row_axis()), along(dataset_->col_axis())};
  return turned_ && turned_->turn.transposes ? Shape{stored.cols, stored.rows} : stored;
}

std::vector<std::string> InputDataset::warnings(std::optional<ElementType> type) const {
  return dataset_->warnings_for(type);
}

std::shared_ptr<TileSource> InputDataset::source(ElementType type, std::int64_t slice_index) const {
  if (type != ElementType::float32 && type != ElementType::float64 &&
      (type != stored_type() || is_encoded())) {
    throw UsageError(fmt::format("{} cannot be read as {}. Use float32 or float64.",
                                 dataset_->variable.label, name_of(type)));
  }
  if (slice_index < 0 || slice_index >= slice_count()) {
    throw UsageError(fmt::format("{} has no 2D slice {}. They are numbered from 0 to {}.",
                                 dataset_->variable.label, slice_index, slice_count() - 1));
  }
  return turned(std::make_shared<Source>(*this, type, slice_index, 1),
                turned_ ? turned_->turn : Turn{});
}

std::shared_ptr<TileSource> InputDataset::stacked_source(ElementType type, std::int64_t first,
                                                         std::int64_t count) const {
  if (count > std::min(max_grid_side / shape().rows, max_grid_cells / shape().cells())) {
    throw UsageError(fmt::format("{} has too many cells to read at once. Take a slice of it.",
                                 quote(dataset())));
  }
  // It refuses a type that cannot be read.
  std::shared_ptr<TileSource> one = source(type, first);
  if (count == 1) return one;
  if (!turned_) return std::make_shared<Source>(*this, type, first, count);
  return stack_of([input = *this, type,
                   first](std::int64_t later) { return input.source(type, first + later); },
                  count);
}

std::shared_ptr<TileSource> InputDataset::volume_source(ElementType type, std::int64_t planes,
                                                        std::int64_t index) const {
  if (slice_count() >= planes)
    return volume_of(stacked_source(type, index * planes, planes), planes);
  return volume_of(repeated(source(type), planes), planes);
}

std::vector<double> InputDataset::plane_steps() const {
  return plane_steps_of(dataset_->grid_axes());
}

Metadata InputDataset::metadata() const {
  Metadata own = metadata_of(*dataset_->file, dataset_->cells, dataset_->raw);
  return turned_ ? with_grid_of(std::move(own), turned_->first.metadata()) : own;
}

Ground InputDataset::ground() const {
  return turned_ ? turned_->first.ground() : ground_of(dataset_->grid_axes());
}

std::optional<double> InputDataset::metres_in_value() const {
  return dataset_->grid_axes().metres_in_value();
}

std::optional<std::string> InputDataset::axis_order_warning() const {
  return dataset_->grid_axes().order_warning();
}

InputDataset InputDataset::lined_up_with(const InputDataset& first, const Warn& warn) const {
  if (is_series() || first.is_series()) return *this;
  const Alignment alignment = alignment_of(dataset_->grid_axes(), first.dataset_->grid_axes());
  for (const std::string& warning : alignment.warnings) warn(warning);
  InputDataset result = *this;
  if (alignment.turn != Turn{})
    result.turned_ = std::make_shared<Turned>(Turned{alignment.turn, first.description()});
  return result;
}

std::shared_ptr<TileSource> InputDataset::coordinate_source(Along along, ElementType type) const {
  if (turned_) return turned_->first.coordinate_source(along, type);
  return cell_coordinates(dataset_->grid_axes(),
                          along == Along::x ? Direction::east : Direction::north, type);
}

bool InputDataset::is_transposed() const {
  return turned_ ? turned_->first.is_transposed() : dataset_->grid_axes().is_transposed();
}

bool InputDataset::has_coordinates() const {
  const std::vector<Coordinate>& all = dataset_->grid_axes().coordinates();
  return std::any_of(all.begin(), all.end(), [&](const Coordinate& coordinate) {
    return std::any_of(coordinate.axes.begin(), coordinate.axes.end(), [&](std::size_t axis) {
      return axis == dataset_->row_axis() || axis == dataset_->col_axis();
    });
  });
}

FileInfo describe_file(const std::filesystem::path& file) {
  FileInfo info;
  const auto input = open_for_listing(file, info.warnings);
  info.format = input->format();
  const GridList grids = list_grids(*input);
  const Unopenable unopenable = list_unopenable(*input);
  info.warnings.insert(info.warnings.end(), unopenable.datasets.begin(), unopenable.datasets.end());
  info.warnings.insert(info.warnings.end(), unopenable.links.begin(), unopenable.links.end());
  for (const std::string& path : grids.all) {
    info.grids.push_back(info_of(*input->open(path)));
    info.grids.back().is_coordinate = grids.coordinates.contains(path);
  }
  // A pattern's series are joined only if it has no grid.
  if (is_pattern(file) && !grids.all.empty()) return info;
  for (const std::string& path : grids.series) {
    try {
      info.series.push_back(info_of(*input->open(path)));
    } catch (const UsageError& error) {
      info.warnings.emplace_back(error.what());
    }
  }
  return info;
}

}  // namespace chunkrun
