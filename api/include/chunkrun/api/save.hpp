#pragma once

#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/api/simulate.hpp>
#include <chunkrun/io/compression.hpp>
#include <chunkrun/io/format.hpp>
#include <chunkrun/io/if_exists.hpp>
#include <chunkrun/io/metadata.hpp>

namespace chunkrun {

struct SaveOptions {
  IfExists if_exists = IfExists::refuse;
  Compression compression;
  /// A line to add to each file's `history`.
  std::string history;
  /// Told of cells that could not be stored as they were.
  std::function<void(const std::string&)> on_warning;
  std::stop_token stop;
  /// By default each file's name decides, as in format_for().
  std::optional<Format> format;
  /// Files that the program reads. An output that would change one is refused.
  std::vector<std::filesystem::path> inputs;
};

/// How one dataset is stored.
struct StoredAs {
  /// By default that of its cells.
  std::optional<ElementType> type;
  /// As Job::nodata. For a sink it needs a `type`.
  std::optional<long double> nodata;
  /// By default metadata_of() its grid.
  std::optional<Metadata> metadata;
  /// For a sink that is to take a volume.
  std::optional<std::int64_t> planes;
};

/// A dataset as it was saved.
struct OutputReport {
  /// With its field and dataset filled in.
  DatasetSpec spec;
  ElementType type = ElementType::float32;
  /// Its `_FillValue`, if it needs one.
  std::optional<long double> nodata;
  std::int64_t saturated_cells = 0;
};

/// Any number of datasets in any number of new files, none of which appears before commit().
/// Datasets of one file share the coordinates that are equal. Throws UsageError or IoError.
class GridWriter {
 public:
  explicit GridWriter(SaveOptions options = {});
  ~GridWriter();
  GridWriter(const GridWriter&) = delete;
  GridWriter& operator=(const GridWriter&) = delete;

  /// Waits while the grid is written. The dataset is by default `/FIELD`, or `/u`. With several
  /// ranks all make the same calls. Each writes its own part of Zarr, and rank 0 all else.
  void add(const DatasetSpec& spec, const Grid& grid, StoredAs stored = {});
  /// The same for cells that come later, as from RunOptions::outputs.
  std::shared_ptr<TileSink> sink_for(DatasetSpec spec, const StoredAs& stored = {});

  /// Finishes every file before it gives any its name.
  std::vector<OutputReport> commit();
  /// Removes the drafts now, for a program that is about to end without destructors. Any thread may
  /// call it while the sinks are in use, and they then throw Cancelled.
  void discard();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Saves each grid as `/NAME` in one new file, with its coordinates.
std::vector<OutputReport> save(const std::filesystem::path& file, const Fields& fields,
                               const SaveOptions& options = {});

}  // namespace chunkrun
