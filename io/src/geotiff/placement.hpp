#pragma once

#include <chunkrun/core/warnings.hpp>
#include <filesystem>

#include "cf/geo_transform.hpp"

namespace chunkrun {

/// Where a GeoTIFF lies.
struct Placement {
  std::optional<GeoTransform> transform;
  /// Empty if it has no coordinate system.
  std::string wkt;
};

/// From a dataset's coordinates and grid mapping, with the cells left in their order. Tells `warn`
/// of what `file` must lack or assume. Throws UsageError if the coordinates are uneven.
Placement placement_of(const Metadata& metadata, const std::filesystem::path& file,
                       const Warn& warn);

}  // namespace chunkrun
