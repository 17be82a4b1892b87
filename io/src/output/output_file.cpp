#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/output_file.hpp>
#include <list>
#include <shared_mutex>
#include <utility>

#include "dataset/input_file.hpp"
#include "formats/formats.hpp"
#include "output/chosen_fill.hpp"
#include "output/chunk_writer.hpp"

namespace chunkrun {
namespace {

constexpr int most_open_files = 16;

// A grid whose shape is not known yet is -1 by -1.
void check_fit(const std::string& path, const OutputOptions& options, Shape grid) {
  std::vector<std::int64_t> sides = options.leading_sides;
  sides.push_back(grid.rows);
  if (!options.is_series) sides.push_back(grid.cols);
  check_metadata(options.metadata, sides, options.growing_axis, path);
}

// Cells arrive only at the end of a run, so what could fail with the metadata is tried before it.
void check_options(OutputTarget& target, const std::string& path, const OutputOptions& options) {
  options.compression.check();
  if (options.nodata) nodata_bits(*options.nodata, options.type.value(), path);
  const std::vector<std::int64_t>& leading = options.leading_sides;
  target.check(path, options);
  if (options.growing_axis > leading.size())
    throw UsageError(fmt::format("only the rows or a leading axis of {} can grow.", quote(path)));
  if (std::any_of(leading.begin(), leading.end(), [](std::int64_t side) { return side < 0; }))
    throw UsageError(fmt::format("{} cannot have a negative side.", quote(path)));
  check_fit(path, options, {-1, -1});

  const Metadata& metadata = options.metadata;

  for (const Companion& companion : metadata.companions) {
    const Dimension first =
        companion.dimensions.empty() ? Dimension{"", 1} : companion.dimensions[0];
    const bool grows = options.growing_axis && !metadata.dimensions.empty() &&
                       !first.name.empty() &&
                       first.name == metadata.dimensions[*options.growing_axis].name;
    if (!grows) read_in_parts(companion, first.size, [](auto&&...) {});
  }
}

std::string history_in(const Attribute& attribute) {
  std::string text;
  if (const auto* one = std::get_if<std::string>(&attribute.value)) text = *one;
  if (const auto* lines = std::get_if<std::vector<std::string>>(&attribute.value))
    text = fmt::format("{}", fmt::join(*lines, "\n"));
  while (text.ends_with('\n') || text.ends_with('\0')) text.pop_back();
  return text;
}

// Where the datasets' files differ the first comes first, except that all their histories are kept,
// and followed by `history`.
Attributes file_attributes_of(const std::vector<DescribedDataset>& datasets,
                              const std::vector<std::string>& history) {
  Attributes attributes;
  std::vector<std::string> lines;
  for (const DescribedDataset& dataset : datasets) {
    for (const Attribute& attribute : dataset.metadata->file_attributes) {
      if (attribute.name != "history") {
        attributes.push_back(attribute);
      } else if (std::string text = history_in(attribute);
                 !text.empty() && !contains(lines, text)) {
        lines.push_back(std::move(text));
      }
    }
  }
  lines.insert(lines.end(), history.begin(), history.end());
  if (!lines.empty()) attributes.push_back({"history", fmt::format("{}", fmt::join(lines, "\n"))});
  return attributes;
}

// Lets any number of writes through, until it is shut.
class Gate {
 public:
  std::shared_lock<std::shared_mutex> pass() {
    std::shared_lock lock(mutex_);
    if (is_shut_) throw Cancelled();
    return lock;
  }

  // Waits for those that are under way.
  void shut() {
    is_shut_ = true;
    const std::unique_lock lock(mutex_);
  }

 private:
  std::shared_mutex mutex_;
  std::atomic<bool> is_shut_ = false;
};

struct Dataset {
  Dataset(OutputTarget& target, EncoderPool& pool, Gate& writes, std::string normal,
          OutputOptions given, const Team& team)
      : gate(writes),
        path(std::move(normal)),
        options(std::move(given)),
        cells(target, pool, path, options, options.is_on_one_rank ? Team{} : team) {}

  Gate& gate;
  const std::string path;
  const OutputOptions options;
  ChunkWriter cells;
};

class SliceSink final : public TileSink {
 public:
  SliceSink(std::shared_ptr<Dataset> dataset, Sides place)
      : dataset_(std::move(dataset)), place_(std::move(place)) {}

  Shape begin(Shape grid, ElementType type, Shape tile) override {
    check_fit(dataset_->path, dataset_->options, grid);
    return dataset_->cells.begin(grid, type, tile);
  }

  void write(const Box& block, const void* cells) override {
    const auto pass = dataset_->gate.pass();
    dataset_->cells.write(place_, block, cells);
  }
  bool writes_in_parallel() const override { return true; }
  bool is_on_every_rank() const override { return dataset_->cells.is_shared(); }
  std::int64_t rows_for_one_rank() const override { return dataset_->cells.rows_for_one_rank(); }

 private:
  std::shared_ptr<Dataset> dataset_;
  Sides place_;
};

class DatasetHandle final : public OutputDataset {
 public:
  explicit DatasetHandle(std::shared_ptr<Dataset> dataset) : dataset_(std::move(dataset)) {}

  std::shared_ptr<TileSink> slice(std::int64_t index) override {
    const std::vector<std::int64_t>& sides = dataset_->options.leading_sides;
    Sides place(sides.size());
    std::int64_t rest = index;
    for (std::size_t axis = sides.size(); axis-- > 0 && rest >= 0;) {
      if (sides[axis] > 0) place[axis] = rest % sides[axis];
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

class OutputFile::File {
 public:
  File(std::unique_ptr<OutputTarget> output, std::shared_ptr<EncoderPool> pool, Team team)
      : target_(std::move(output)),
        team_(std::move(team)),
        pool_(pool ? std::move(pool) : std::make_shared<EncoderPool>()) {}
  // The pool's jobs use the datasets.
  ~File() { pool_->drain(); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const std::filesystem::path& draft_path() const { return target_->draft_path(); }

  const std::filesystem::path& target() const { return target_->path(); }

  Dataset& add(const std::string& wanted, OutputOptions options) {
    const std::string path = path_from_root(wanted);
    if (path == "/") {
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
    check_options(*target_, path, options);
    return datasets_.emplace_back(*target_, *pool_, gate_, path, std::move(options), team_);
  }

  void add_history(std::string line) {
    const std::lock_guard lock(mutex_);
    history_.push_back(std::move(line));
  }

  void discard() {
    gate_.shut();
    pool_->drain();
    const std::lock_guard lock(mutex_);
    std::error_code ignored;
    if (!is_committed_) std::filesystem::remove_all(draft_path(), ignored);
  }

  void finish() {
    const auto pass = gate_.pass();
    const std::lock_guard lock(mutex_);
    try {
      if (!std::exchange(is_finished_, true)) write_the_rest();
    } catch (...) {
      finish_error_ = std::current_exception();
    }
    if (finish_error_) std::rethrow_exception(finish_error_);
  }

  void commit() {
    finish();
    const auto pass = gate_.pass();
    const std::lock_guard lock(mutex_);
    if (!is_committed_) target_->commit();
    is_committed_ = true;
  }

 private:
  // Names are shared out only now, when every dataset and its final length are known.
  void write_the_rest() {
    pool_->wait_for_all();
    std::vector<DescribedDataset> described;

    for (Dataset& dataset : datasets_) {
      dataset.cells.finish();
      described.push_back({dataset.path, &dataset.options.metadata, dataset.cells.sides(),
                           dataset.options.growing_axis});
    }
    OutputNames names = share_names(described);
    auto named = names.datasets.begin();
    for (const Dataset& dataset : datasets_) {
      Attributes& attributes = (named++)->attributes;
      std::erase_if(attributes, [](const Attribute& old) { return old.name == "_FillValue"; });
      if (auto fill = dataset.cells.fill_attribute())
        attributes.insert(attributes.begin(), {"_FillValue", std::move(*fill)});
    }
    target_->finish(names, file_attributes_of(described, history_));
  }

  std::unique_ptr<OutputTarget> target_;
  Team team_;
  Gate gate_;
  std::mutex mutex_;
  std::list<Dataset> datasets_;
  std::vector<std::string> history_;
  bool is_finished_ = false;
  bool is_committed_ = false;
  std::exception_ptr finish_error_;
  std::shared_ptr<EncoderPool> pool_;
};

OutputFile::OutputFile(const std::filesystem::path& file, TargetOptions options,
                       const std::shared_ptr<EncoderPool>& pool) {
  options.is_one_of_many = pool && pool->count_file() > most_open_files;
  file_ = std::make_shared<File>(create_output_target(file, options), pool, options.team);
}

OutputFile::OutputFile(std::unique_ptr<OutputTarget> target, std::shared_ptr<EncoderPool> pool,
                       Team team)
    : file_(std::make_shared<File>(std::move(target), std::move(pool), std::move(team))) {}

const std::filesystem::path& OutputFile::draft_path() const {
  return file_->draft_path();
}

const std::filesystem::path& OutputFile::target() const {
  return file_->target();
}

std::shared_ptr<OutputDataset> OutputFile::add(const std::string& dataset, OutputOptions options) {
  // The pointer to the dataset keeps its whole file alive.
  return std::make_shared<DatasetHandle>(
      std::shared_ptr<Dataset>(file_, &file_->add(dataset, std::move(options))));
}

void OutputFile::add_history(std::string line) {
  file_->add_history(std::move(line));
}

void OutputFile::finish() {
  file_->finish();
}

void OutputFile::commit() {
  file_->commit();
}

void OutputFile::discard() {
  file_->discard();
}

std::vector<std::string> output_warnings(const std::filesystem::path& file, ElementType type) {
  const std::string extension = lower_case(file.extension().string());
  std::vector<std::string> warnings;
  if (type == ElementType::float16 &&
      contains(std::array{".nc", ".nc4", ".cdf", ".netcdf"}, extension)) {
    warnings.push_back(
        fmt::format("NetCDF has no float16, and netCDF4-python and xarray may crash on {}. "
                    "Store it as float32, or give it a name such as .h5 and read it with h5py.",
                    quote(file.string())));
  }
  return warnings;
}

std::vector<std::string> storage_warnings(const OutputDataset& dataset, const std::string& name) {
  const auto cells = [&](std::int64_t count) {
    return fmt::format("{} cell{} of {}", count, count == 1 ? "" : "s", quote(name));
  };
  std::vector<std::string> warnings;
  if (const std::int64_t count = dataset.saturated_cells(); count > 0) {
    warnings.push_back(
        fmt::format("{} {} outside the range of {}, and saturated. Store it in a wider type.",
                    cells(count), count == 1 ? "was" : "were", name_of(dataset.type())));
  }
  if (const std::int64_t count = dataset.moved_cells(); count > 0) {
    warnings.push_back(
        fmt::format("{} had its nodata value, and {} given the next value so as not to read as "
                    "missing. Choose another nodata value.",
                    cells(count), count == 1 ? "was" : "were"));
  }
  return warnings;
}

}  // namespace chunkrun
