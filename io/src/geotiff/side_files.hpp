#pragma once

#include <filesystem>
#include <vector>

namespace chunkrun {

/// The files beside a raster from which GDAL would take its statistics, nodata, place, mask or
/// overviews, in preference to the raster's own. Only those that exist are listed.
std::vector<std::filesystem::path> side_files_of(const std::filesystem::path& raster);

}  // namespace chunkrun
