#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace chunkrun {

/// A 2D dataset of numbers in an HDF5 or NetCDF-4 file, open for reading. Thread-safe.
class Hdf5Input {
 public:
  /// With no `dataset`, opens the file's only grid. Decoded chunks are cached in up to
  /// `most_cache_bytes`. Throws UsageError.
  explicit Hdf5Input(const std::filesystem::path& file, const std::string& dataset = {},
                     std::int64_t most_cache_bytes = std::int64_t{256} << 20);

  /// The most that its cache of chunks will take.
  std::int64_t cache_bytes() const;

  /// The dataset's path in the file, from the root.
  const std::string& dataset() const;
  /// The file that was named, and any others that hold its cells through links or virtual sources.
  const std::vector<std::filesystem::path>& files() const;
  Shape shape() const;
  ElementType stored_type() const;

  /// Whether the dataset has CF attributes for missing or packed values, so that the stored numbers
  /// are not simply its values.
  bool is_encoded() const;

  /// The dataset's values, with NaN where they are missing, in `type`. That is float32, float64,
  /// or, if the dataset is not encoded, its stored type.
  std::shared_ptr<TileSource> source(ElementType type) const;

 private:
  struct Dataset;
  class Source;

  std::shared_ptr<const Dataset> dataset_;
};

}  // namespace chunkrun
