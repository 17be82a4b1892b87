#pragma once

#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/api/simulate.hpp>
#include <chunkrun/io/file_info.hpp>
#include <chunkrun/io/metadata.hpp>
#include <chunkrun/kernels/summary.hpp>

/// Finding out what files hold, and reading it. All of these throw UsageError for a bad input.
namespace chunkrun {

struct ReadOptions {
  /// Take stored numbers as they are, ignoring fill values and packing.
  bool raw = false;
  /// The type in which cells are decoded. By default float64 if any input needs it, else float32.
  std::optional<ElementType> precision;
  Align align = Align::automatic;
  /// These two are by default the manager's, or where there is none as in ManagerOptions.
  std::optional<std::int64_t> host_memory;
  std::function<void(const std::string&)> on_warning;
  /// A request to stop fails the call with Cancelled.
  std::stop_token stop;
  /// For decoded chunks that do not fit the budget. Its default is as for `host_memory`.
  std::optional<std::filesystem::path> scratch;
  /// Whether attach() and attach_fields() give a volume even if it has just one plane.
  bool as_volume = false;
};

/// What `chunkrun info` does: the grids and series of a file or running job, or those that the
/// spec's dataset or group names.
FileInfo list_datasets(const DatasetSpec& spec);

/// A dataset as its slice leaves it.
struct DatasetInfo {
  /// Its path in the file, from the root.
  std::string dataset;
  std::vector<std::int64_t> sides;
  /// The one that its cells are decoded in.
  ElementType type = ElementType::float32;
  /// If it is a running job's, the step that was read.
  std::optional<std::int64_t> step;
};

/// Neither of these reads a cell of the grid.
DatasetInfo describe_dataset(const DatasetSpec& spec, const ReadOptions& options = {});
Metadata read_metadata(const DatasetSpec& spec, const ReadOptions& options = {});

/// A grid that is read as it is needed, and knows its coordinates. It is a volume if the input has
/// several planes. Any axes before those must have one place.
Grid attach(ChunkManager& manager, const DatasetSpec& spec, const ReadOptions& options = {});

/// The same for several, each of which names its field. They have one type, and are lined up.
/// If one is a volume, all must be.
Fields attach_fields(ChunkManager& manager, const std::vector<DatasetSpec>& specs,
                     const ReadOptions& options = {});

/// The coordinates and attributes of the dataset that the grid was attached to. A field that
/// add_missing_fields() made has only the coordinates, and any other grid has nothing.
Metadata metadata_of(const Grid& grid);

/// Gives each `table` that a spec's field names the values of that dataset, which has one or two
/// axes, or three for a volume stencil. They are decoded in float64. Returns the files that were
/// read.
std::vector<std::filesystem::path> read_tables(Stencil& stencil,
                                               const std::vector<DatasetSpec>& specs,
                                               ReadOptions options = {});

struct DatasetSummary {
  DatasetInfo info;
  Summary figures;
  std::int64_t missing = 0;
};

/// What `chunkrun stats` does, over all the slices or a series. It uses the host's cores, unless it
/// is given devices. The budgets are 256 MiB unless they are given.
DatasetSummary summarize(const DatasetSpec& spec, const ReadOptions& options = {},
                         ManagerOptions manager = {});

}  // namespace chunkrun
