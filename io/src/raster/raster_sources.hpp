#pragma once

#include <filesystem>
#include <vector>

#include "gdal/session.hpp"

/// What GDAL would read to give a file's cells, found before GDAL is asked to open it.
namespace chunkrun {

struct RasterSources {
  /// GDAL's name for the format. Empty if it knows none.
  std::string driver;
  /// A mosaic's, at any depth.
  std::vector<std::filesystem::path> files;
  /// Whether GDAL would call libhdf5, or share a source between the mosaic's handles. Calls are
  /// then made under libhdf5's lock.
  bool needs_lock = false;
};

/// Throws UsageError if the file describes a service, or if any source of a mosaic is remote,
/// missing or cut short.
RasterSources sources_of(const std::filesystem::path& file);

/// Opens a file, for reading, with any driver that does not fetch its cells. Throws gdal::Failure.
gdal::Dataset open_local_raster(const gdal::Session& gdal, const std::filesystem::path& file);

/// Why the file of a format that GDAL pads with zeros is too short, or else nothing.
std::optional<std::string> shortfall_of(const gdal::Session& gdal, gdal::Handle dataset,
                                        const std::filesystem::path& file);

}  // namespace chunkrun
