#pragma once

#include "dataset/output_target.hpp"

namespace chunkrun {

/// A tiled GeoTIFF or a COG, whose bands are the 2D slices of its datasets. Throws UsageError.
std::unique_ptr<OutputTarget> create_geotiff_target(const std::filesystem::path& path,
                                                    const TargetOptions& options);

}  // namespace chunkrun
