#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/core/warnings.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <chunkrun/io/compression.hpp>
#include <chunkrun/io/format.hpp>
#include <chunkrun/io/metadata.hpp>
#include <chunkrun/io/team.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace chunkrun {

class EncoderPool;
class OutputTarget;

struct TargetOptions {
  IfExists if_exists = IfExists::refuse;
  Format format = Format::hdf5;
  /// Asks it to hold nothing open between writes.
  bool is_one_of_many = false;
  /// Told, on any thread, of what the format cannot keep.
  Warn warn = [](const std::string& /*message*/) {};
  /// Has several members only for Zarr. They all make the same calls.
  Team team;
};

struct OutputOptions {
  /// By default, that of the cells given.
  std::optional<ElementType> type;
  Compression compression;
  /// May be empty. Otherwise it has a dimension for every axis, leading ones too.
  Metadata metadata;
  /// The axes before the grid's two.
  std::vector<std::int64_t> leading_sides;
  /// A leading axis or the rows, counted among all the axes, whose length is only a limit. Cells
  /// that are never written then read as missing. Growing rows take blocks that are cut short.
  std::optional<std::size_t> growing_axis;
  /// Stands for missing cells, and needs a `type` that holds it. A cell that has this value is
  /// given the next one. By default NaN, or an integer that no cell has.
  std::optional<long double> nodata;
  /// Whether integer cells, which are given in `type`, mark missing ones by NetCDF's default.
  bool has_default_fill = false;
  /// Whether its cells come to rank 0, and only that adds it, although a team writes the file.
  bool is_on_one_rank = false;
  /// Whether the last leading axis is a volume's planes, which a team then divides, and not rows.
  bool is_volume = false;
  /// Whether each grid is one column, and is stored without that axis. The metadata lacks it too.
  bool is_series = false;
};

/// One dataset of an OutputFile. Thread-safe.
class OutputDataset {
 public:
  virtual ~OutputDataset() = default;

  /// A sink for one 2D slice, counted row-major over the leading axes. Slices may be written in any
  /// order and at once, and all have one shape and type. Throws UsageError if there is no such one.
  virtual std::shared_ptr<TileSink> slice(std::int64_t index = 0) = 0;

  /// Sets the growing axis's final length, which is otherwise as far as was written. If no slice is
  /// ever begun, the grid's shape comes from the metadata.
  virtual void truncate(std::int64_t length) = 0;

  /// The cells that the type could not hold. Valid after OutputFile::finish().
  virtual std::int64_t saturated_cells() const = 0;
  /// The cells that were moved off OutputOptions::nodata. Valid likewise.
  virtual std::int64_t moved_cells() const = 0;
  /// Its type, and its `_FillValue` if it has one. Valid likewise.
  virtual ElementType type() const = 0;
  virtual std::optional<long double> nodata() const = 0;
};

/// A new file of any format, which appears only when it is committed. Thread-safe.
class OutputFile {
 public:
  /// Throws UsageError if the file could not be written. Files may share the threads that encode.
  OutputFile(const std::filesystem::path& file, TargetOptions options,
             const std::shared_ptr<EncoderPool>& pool = nullptr);
  /// An HDF5 file, whatever its name.
  OutputFile(const std::filesystem::path& file, IfExists if_exists)
      : OutputFile(file, TargetOptions{if_exists}) {}
  explicit OutputFile(std::unique_ptr<OutputTarget> target,
                      std::shared_ptr<EncoderPool> pool = nullptr, Team team = {});

  /// Where the file will be, with symbolic links followed.
  const std::filesystem::path& target() const;
  const std::filesystem::path& draft_path() const;

  /// Declares the dataset at that path. Groups are made as needed. Companions are read now, to find
  /// faults early, and again by finish(). Throws UsageError if the options or the path are not
  /// valid, or if the path clashes with an earlier one.
  std::shared_ptr<OutputDataset> add(const std::string& dataset, OutputOptions options = {});

  /// Appends a line to the `history` that the datasets' metadata brought.
  void add_history(std::string line);

  /// Writes the metadata and closes the draft, once every sink has its grid. Throws IoError.
  void finish();

  /// Finishes the file if need be, and gives it its name. Throws IoError.
  void commit();

  /// Removes the draft now, though sinks may be in use. They and commit() then throw Cancelled.
  void discard();

 private:
  class File;

  std::shared_ptr<File> file_;
};

/// Why other programs may fail to open a file of that name with a dataset of that type.
std::vector<std::string> output_warnings(const std::filesystem::path& file, ElementType type);

/// What a finished dataset's type or nodata did to its cells. `name` is for the messages.
std::vector<std::string> storage_warnings(const OutputDataset& dataset, const std::string& name);

}  // namespace chunkrun
