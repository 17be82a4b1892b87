#pragma once

#include <chunkrun/core/slice.hpp>
#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/io/metadata.hpp>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace chunkrun {

struct InputOptions {
  Slice slice;
  /// Take stored numbers as they are, ignoring fill values and packing.
  bool raw = false;
  /// For decoding chunks and keeping them. A compressed chunk over this and 64 MiB is refused.
  std::int64_t most_cache_bytes = std::int64_t{256} << 20;
};

/// The signed size of cells in metres, eastwards and northwards. Each has one value if that holds
/// for all rows, and otherwise one for each row.
struct CellSizes {
  std::vector<double> dx;
  std::vector<double> dy;
};

/// Cells that are in no file, and what to call them.
struct NamedSource {
  /// It must allow reads in parallel.
  std::shared_ptr<TileSource> source;
  /// Stands for the file's name in messages.
  std::string origin;
  std::string dataset;
  Attributes file_attributes;
};

/// A dataset of numbers in an HDF5 or NetCDF file, open for reading. The last two axes that its
/// slice leaves are the grid. Thread-safe.
class Hdf5Input {
 public:
  /// With no `dataset`, opens the file's only grid. Throws UsageError.
  explicit Hdf5Input(const std::filesystem::path& file, const std::string& dataset = {},
                     const InputOptions& options = {});
  Hdf5Input(const NamedSource& source, const InputOptions& options);

  /// The most that decoding and caching chunks will take, for all of its sources together.
  std::int64_t cache_bytes() const;
  /// How many times a chunk has been decoded so far.
  std::int64_t chunks_decoded() const;

  /// The dataset's path in the file, from the root.
  const std::string& dataset() const;
  /// The file that was named, and any others that hold its cells through links or virtual sources.
  const std::vector<std::filesystem::path>& files() const;

  /// The two or more axes that the slice leaves.
  std::vector<std::int64_t> sides() const;
  /// The last two of those.
  Shape shape() const;
  /// The product of the others.
  std::int64_t slice_count() const;
  ElementType stored_type() const;

  /// Whether CF attributes for missing or packed values are applied, so that the stored numbers are
  /// not simply its values.
  bool is_encoded() const;

  /// One 2D slice's values, with NaN where they are missing, in `type`. That is float32, float64,
  /// or, if the dataset is not encoded, its stored type. Slices are counted in row-major order.
  std::shared_ptr<TileSource> source(ElementType type, std::int64_t slice_index = 0) const;

  /// What describes the values that source() gives. Whatever cannot be read is left out.
  Metadata metadata() const;

  /// From the coordinates of the grid's axes, if they are degrees or lengths.
  std::optional<CellSizes> cell_sizes() const;

 private:
  struct Dataset;
  class Source;

  std::shared_ptr<const Dataset> dataset_;
};

/// The physical values of a dataset of which `slice` leaves one axis. Throws UsageError or IoError.
std::vector<double> read_series(const std::filesystem::path& file, const std::string& dataset,
                                const Slice& slice = {});

/// The files that hold that series, as Hdf5Input::files(). Throws UsageError.
std::vector<std::filesystem::path> files_of_series(const std::filesystem::path& file,
                                                   const std::string& dataset, const Slice& slice);

/// A dataset of numbers with two or more axes.
struct GridInfo {
  std::string dataset;
  std::vector<std::int64_t> sides;
  std::vector<std::int64_t> chunk;      ///< Empty if it has no chunks.
  std::vector<std::string> dimensions;  ///< One for each axis, and empty where it has no name.
  ElementType type = ElementType::float32;
  std::string codec;  ///< Such as "none" or "shuffle+gzip:4".
  std::string units;
  std::string long_name;
  bool is_encoded = false;     ///< As Hdf5Input::is_encoded().
  bool is_coordinate = false;  ///< It holds other datasets' coordinates or their bounds.
};

struct FileInfo {
  std::string format;  ///< Such as "HDF5", "NetCDF-4" or "NetCDF-3 classic".
  std::vector<GridInfo> grids;
};

/// Lists grids whether or not their cells can be read. Throws UsageError.
FileInfo describe_file(const std::filesystem::path& file);

}  // namespace chunkrun
