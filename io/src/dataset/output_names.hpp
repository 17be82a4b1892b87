#pragma once

#include <chunkrun/io/metadata.hpp>
#include <span>

namespace chunkrun {

/// Throws UsageError if `metadata` does not suit a dataset with those sides. A side that is not
/// known yet is -1.
void check_metadata(const Metadata& metadata, const std::vector<std::int64_t>& sides,
                    std::optional<std::size_t> growing_axis, const std::string& dataset);

/// Calls `take(first, count, bytes)` for a few MiB of the companion at a time, up to `places`.
void read_in_parts(
    const Companion& companion, std::int64_t places,
    const std::function<void(std::int64_t, std::int64_t, std::span<const std::byte>)>& take);

/// A finished dataset and what it says about itself.
struct DescribedDataset {
  std::string path;
  const Metadata* metadata = nullptr;
  std::vector<std::int64_t> sides;
  std::optional<std::size_t> growing_axis;
};

/// A dimension, a companion, or a coordinate, which is both. It goes in its datasets' group, where
/// GDAL and xarray look for it.
struct SharedVariable {
  /// With a slash at each end.
  std::string group;
  std::string name;
  bool is_dimension = false;
  const Companion* companion = nullptr;
  std::vector<std::string> dimensions;  ///< Empty for a dimension.
  std::vector<std::int64_t> sides;
  bool grows = false;  ///< Along its first axis.
  Attributes attributes;
};

struct OutputNames {
  struct OfDataset {
    std::string path;
    std::string group;
    std::vector<std::string> dimensions;
    Attributes attributes;
  };

  std::vector<SharedVariable> variables;
  std::vector<OfDataset> datasets;
};

/// Lets the datasets of each group share what is equal, renames what clashes, and updates the
/// attributes that refer to it.
OutputNames share_names(const std::vector<DescribedDataset>& datasets);

}  // namespace chunkrun
