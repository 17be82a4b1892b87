#include <fmt/format.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/hdf5_output.hpp>
#include <list>

#include "hdf5/output_metadata.hpp"
#include "output/chosen_fill.hpp"
#include "output/output_cells.hpp"

namespace chunkrun {
namespace {

constexpr int most_open_files = 16;

// With one slash before each part and none at the end, so that equal paths are equal strings.
std::string normal_path(std::string_view dataset) {
  std::string path;
  for (std::size_t start = 0; start < dataset.size();) {
    const std::size_t end = std::min(dataset.find('/', start), dataset.size());
    const std::string_view part = dataset.substr(start, end - start);
    if (!part.empty() && part != ".") path += fmt::format("/{}", part);
    start = end + 1;
  }
  return path;
}

// A grid that is not known yet is -1 by -1.
void check_fit(const std::string& path, const OutputOptions& options, Shape grid) {
  std::vector<std::int64_t> sides = options.leading_sides;
  sides.insert(sides.end(), {grid.rows, grid.cols});
  check_metadata(options.metadata, sides, options.growing_axis, path);
}

// Cells arrive only at the end of a run, so what could fail with the metadata is tried before it.
void check_options(const std::string& path, const OutputOptions& options) {
  options.compression.check();
  if (options.nodata) nodata_bits(*options.nodata, options.type.value(), path);
  const std::vector<std::int64_t>& leading = options.leading_sides;
  if (leading.size() + 2 > H5S_MAX_RANK) {
    throw UsageError(fmt::format("{} would have {} axes, and HDF5 allows {}. Slice some away.",
                                 quote(path), leading.size() + 2, H5S_MAX_RANK));
  }
  if (options.growing_axis > leading.size())
    throw UsageError(fmt::format("only the rows or a leading axis of {} can grow.", quote(path)));
  if (std::any_of(leading.begin(), leading.end(), [](std::int64_t side) { return side < 0; }))
    throw UsageError(fmt::format("{} cannot have a negative side.", quote(path)));
  check_fit(path, options, {-1, -1});

  const Metadata& metadata = options.metadata;
  check_attributes(metadata.attributes, path);
  check_attributes(metadata.file_attributes, path);
  for (const Companion& companion : metadata.companions) {
    check_attributes(companion.attributes, companion.name);
    const Dimension first =
        companion.dimensions.empty() ? Dimension{"", 1} : companion.dimensions[0];
    const bool grows = options.growing_axis && !metadata.dimensions.empty() &&
                       !first.name.empty() &&
                       first.name == metadata.dimensions[*options.growing_axis].name;
    if (!grows) read_in_parts(companion, first.size, [](auto&&...) {});
  }
}

struct Dataset {
  Dataset(OutputDraft& draft, EncoderPool& pool, std::string normal, OutputOptions given)
      : path(std::move(normal)), options(std::move(given)), cells(draft, pool, path, options) {}

  const std::string path;
  const OutputOptions options;
  OutputCells cells;
};

class SliceSink final : public TileSink {
 public:
  SliceSink(std::shared_ptr<Dataset> dataset, OutputCells::SlicePlace place)
      : dataset_(std::move(dataset)), place_(std::move(place)) {}

  Shape begin(Shape grid, ElementType type, Shape tile) override {
    check_fit(dataset_->path, dataset_->options, grid);
    return dataset_->cells.begin(grid, type, tile);
  }

  void write(const Box& block, const void* cells) override {
    dataset_->cells.write(place_, block, cells, bench_);
  }

 private:
  std::shared_ptr<Dataset> dataset_;
  OutputCells::SlicePlace place_;
  Workbench bench_;
};

class DatasetHandle final : public OutputDataset {
 public:
  explicit DatasetHandle(std::shared_ptr<Dataset> dataset) : dataset_(std::move(dataset)) {}

  std::shared_ptr<TileSink> slice(std::int64_t index) override {
    const std::vector<std::int64_t>& sides = dataset_->options.leading_sides;
    OutputCells::SlicePlace place(sides.size());
    std::int64_t rest = index;
    for (std::size_t axis = sides.size(); axis-- > 0 && rest >= 0;) {
      if (sides[axis] > 0) place[axis] = static_cast<hsize_t>(rest % sides[axis]);
      rest = sides[axis] > 0 ? rest / sides[axis] : -1;
    }
    if (rest != 0)
      throw UsageError(fmt::format("{} has no slice {}.", quote(dataset_->path), index));
    return std::make_shared<SliceSink>(dataset_, std::move(place));
  }

  void truncate(std::int64_t length) override { dataset_->cells.truncate(length); }
  std::int64_t saturated_cells() const override { return dataset_->cells.saturated_cells(); }
  std::int64_t moved_cells() const override { return dataset_->cells.moved_cells(); }
  ElementType type() const override { return dataset_->cells.type(); }

  std::optional<long double> nodata() const override {
    const std::optional<Numbers> fill = dataset_->cells.fill_attribute();
    return fill ? std::optional(number_at(fill->bytes.data(), fill->type)) : std::nullopt;
  }

 private:
  std::shared_ptr<Dataset> dataset_;
};

}  // namespace

class Hdf5Output::File {
 public:
  File(const std::filesystem::path& path, IfExists if_exists, std::shared_ptr<EncoderPool> pool)
      : draft_(path, if_exists, pool && pool->count_file() > most_open_files),
        pool_(pool ? std::move(pool) : std::make_shared<EncoderPool>()) {}
  // The pool's jobs use the datasets.
  ~File() { pool_->drain(); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const std::filesystem::path& draft_path() const { return draft_.draft_path(); }

  const std::filesystem::path& target() const { return draft_.target(); }

  Dataset& add(const std::string& wanted, OutputOptions options) {
    const std::string path = normal_path(wanted);
    if (path.empty()) {
      throw UsageError(
          fmt::format("{} is not a name for a dataset. Write it like /result.", quote(wanted)));
    }
    const std::lock_guard lock(mutex_);
    if (is_finished_)
      throw UsageError(fmt::format("{} is already finished.", quote(target().string())));
    for (const Dataset& other : datasets_) {
      if (!(path + "/").starts_with(other.path + "/") && !other.path.starts_with(path + "/"))
        continue;
      throw UsageError(
          fmt::format("{} cannot hold both {} and {}. Give the outputs different datasets.",
                      quote(target().string()), quote(other.path), quote(path)));
    }
    check_options(path, options);
    return datasets_.emplace_back(draft_, *pool_, path, std::move(options));
  }

  void add_history(std::string line) {
    const std::lock_guard lock(mutex_);
    history_.push_back(std::move(line));
  }

  void finish() {
    const std::lock_guard lock(mutex_);
    try {
      if (!std::exchange(is_finished_, true)) draft_.guarded([&] { write_the_rest(); });
    } catch (...) {
      finish_error_ = std::current_exception();
    }
    if (finish_error_) std::rethrow_exception(finish_error_);
  }

  void commit() {
    finish();
    const std::lock_guard lock(mutex_);
    if (!is_committed_) draft_.commit();
    is_committed_ = true;
  }

 private:
  // Names are shared out only now, when every dataset and its final length are known.
  void write_the_rest() {
    pool_->wait_for_all();
    std::vector<DescribedDataset> described;
    std::vector<hdf5::Id> ids;
    for (Dataset& dataset : datasets_) {
      dataset.cells.finish();
      described.push_back({dataset.path, &dataset.options.metadata, dataset.cells.sides(),
                           dataset.options.growing_axis});
      ids.push_back(dataset.cells.take_id());
    }
    OutputNames names = share_names(described);
    auto named = names.datasets.begin();
    for (const Dataset& dataset : datasets_) {
      Attributes& attributes = (named++)->attributes;
      std::erase_if(attributes, [](const Attribute& old) { return old.name == "_FillValue"; });
      if (auto fill = dataset.cells.fill_attribute())
        attributes.insert(attributes.begin(), {"_FillValue", std::move(*fill)});
    }
    write_variables(draft_, names, ids);
    write_file_attributes(draft_, described, history_);
    draft_.locked([&] {
      for (hdf5::Id& id : ids) id.close();
      draft_.close();
    });
  }

  OutputDraft draft_;
  std::mutex mutex_;
  std::list<Dataset> datasets_;
  std::vector<std::string> history_;
  bool is_finished_ = false;
  bool is_committed_ = false;
  std::exception_ptr finish_error_;
  std::shared_ptr<EncoderPool> pool_;
};

Hdf5Output::Hdf5Output(const std::filesystem::path& file, IfExists if_exists,
                       std::shared_ptr<EncoderPool> pool)
    : file_(std::make_shared<File>(file, if_exists, std::move(pool))) {}

const std::filesystem::path& Hdf5Output::draft_path() const {
  return file_->draft_path();
}

const std::filesystem::path& Hdf5Output::target() const {
  return file_->target();
}

std::shared_ptr<OutputDataset> Hdf5Output::add(const std::string& dataset, OutputOptions options) {
  // The pointer to the dataset keeps its whole file alive.
  return std::make_shared<DatasetHandle>(
      std::shared_ptr<Dataset>(file_, &file_->add(dataset, std::move(options))));
}

void Hdf5Output::add_history(std::string line) {
  file_->add_history(std::move(line));
}

void Hdf5Output::finish() {
  file_->finish();
}

void Hdf5Output::commit() {
  file_->commit();
}

std::vector<std::string> output_warnings(const std::filesystem::path& file, ElementType type) {
  const std::string extension = lower_case(file.extension().string());
  std::vector<std::string> warnings;
  if (type == ElementType::float16 &&
      contains(std::array{".nc", ".nc4", ".cdf", ".netcdf"}, extension)) {
    warnings.push_back(
        fmt::format("NetCDF has no float16, and netCDF4-python and xarray may crash on {}. Pass "
                    "--dtype float32, or give it a name such as .h5 and read it with h5py.",
                    quote(file.string())));
  }
  if (contains(std::array{".tif", ".tiff", ".zarr"}, extension))
    warnings.push_back(fmt::format("{} is written as HDF5, whatever its name. Call it .nc or .h5.",
                                   quote(file.string())));
  return warnings;
}

std::vector<std::string> storage_warnings(const OutputDataset& dataset, const std::string& name) {
  const auto cells = [&](std::int64_t count) {
    return fmt::format("{} cell{} of {}", count, count == 1 ? "" : "s", quote(name));
  };
  std::vector<std::string> warnings;
  if (const std::int64_t count = dataset.saturated_cells(); count > 0) {
    warnings.push_back(fmt::format(
        "{} {} outside the range of {}, and saturated. Choose a wider type with --dtype.",
        cells(count), count == 1 ? "was" : "were", name_of(dataset.type())));
  }
  if (const std::int64_t count = dataset.moved_cells(); count > 0) {
    warnings.push_back(
        fmt::format("{} had its nodata value, and {} given the next value so as not to read as "
                    "missing. Choose another --nodata.",
                    cells(count), count == 1 ? "was" : "were"));
  }
  return warnings;
}

}  // namespace chunkrun
