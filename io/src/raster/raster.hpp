#pragma once

#include <chunkrun/core/geometry.hpp>

#include "cf/geo_transform.hpp"
#include "dataset/guarded_reader.hpp"
#include "gdal/coordinate_system.hpp"
#include "raster/raster_sources.hpp"

namespace chunkrun {

struct RasterBand {
  /// GDAL's, from 1.
  int number = 1;
  ElementType type = ElementType::float32;
  /// Its nodata, scale and offset, as CF attributes.
  Attributes encoding;
  /// Whether a mask or an alpha band marks missing cells.
  bool has_mask = false;
  /// Its description, or else its colour.
  std::string name;
  std::string units;
  /// Its other metadata, and its palette.
  Attributes tags;
};

/// All that GDAL says of a file, apart from its cells. It holds nothing open.
struct Raster {
  /// Throws UsageError.
  Raster(const std::filesystem::path& file, RasterSources found);

  std::filesystem::path path;
  RasterSources sources;
  WatchedFile watched;
  /// The file itself, its side files and its sources.
  std::vector<std::filesystem::path> files;
  std::string format;
  std::string codec;
  Shape shape;
  Shape block;
  /// Whether each block holds the cells of all the bands.
  bool is_interleaved = false;
  std::vector<RasterBand> bands;
  std::optional<GeoTransform> transform;
  gdal::CfSystem system;
  Attributes tags;
  std::vector<std::string> warnings;

 private:
  void describe(const gdal::Session& gdal, gdal::Handle dataset);
  void find_place(gdal::Handle dataset);
};

/// Some of a raster's bands as one array, whose first axis they are if they are several.
struct BandStack {
  /// With `is_raw`, it has the stored numbers.
  BandStack(std::shared_ptr<const Raster> whole, std::vector<RasterBand> chosen, bool is_raw);

  Sides with_bands(std::int64_t band_count, Shape grid) const;
  /// What one of the file's blocks takes once it is decoded.
  std::int64_t block_bytes() const;

  std::shared_ptr<const Raster> raster;
  std::vector<RasterBand> bands;
  /// Whether the reader must give reals, with NaN for missing cells, since no one type and set of
  /// CF attributes describes all the bands.
  bool is_decoded = false;
  ElementType type = ElementType::float32;
  /// The CF attributes that are still to be applied.
  Attributes encoding;
};

}  // namespace chunkrun
