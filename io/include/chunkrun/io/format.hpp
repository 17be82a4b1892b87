#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace chunkrun {

/// The formats that can be written. `zarr` is version 3, and `cog` a cloud-optimised GeoTIFF.
enum class Format { hdf5, zarr, zarr2, geotiff, cog };

std::string_view name_of(Format format);
/// The inverse of name_of(). Throws UsageError, which lists the names.
Format parse_format(std::string_view name);

/// `chosen`, or else Zarr for a name that ends in .zarr, GeoTIFF for .tif or .tiff, and HDF5.
Format format_for(const std::filesystem::path& file, std::optional<Format> chosen = std::nullopt);

}  // namespace chunkrun
