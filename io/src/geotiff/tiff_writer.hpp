#pragma once

#include <chunkrun/core/geometry.hpp>
#include <chunkrun/io/compression.hpp>

#include "gdal/session.hpp"
#include "geotiff/band_labels.hpp"
#include "geotiff/placement.hpp"

/// The ways in which GDAL is asked to make a TIFF. Files are given by GDAL's names for them. Calls
/// throw gdal::Failure.
namespace chunkrun {

/// A tiled TIFF whose bands lie one after another.
struct TiffLayout {
  Shape grid;
  Shape tile;
  std::int64_t band_count = 1;
  ElementType type = ElementType::float32;
  Compression compression;
};

struct TiffDescription {
  Placement placement;
  TiffTags tags;
  std::vector<BandLabel> bands;
  std::optional<long double> nodata;
};

/// Why a GeoTIFF would not keep that coordinate system, or else nothing.
std::optional<std::string> why_tiff_loses_system(const std::string& wkt);
bool tiff_can_use(Compression::Codec codec);

/// Makes an uncompressed TIFF whose tiles are holes in the file, for the caller to fill. Returns
/// where each starts, band by band and row by row.
std::vector<std::int64_t> lay_out_tiff(const std::string& file, const TiffLayout& layout);

/// Gives such a file its metadata, and leaves its tiles where they are.
void describe_tiff(const std::string& file, const TiffDescription& description);

/// Fills `cells` with a tile, or returns false to leave it out of the file. It then reads as the
/// nodata, or as zeros if there is none. `row` and `col` are those of its first cell.
using TileSupply = std::function<bool(std::int64_t band, std::int64_t row, std::int64_t col,
                                      std::vector<std::byte>& cells)>;

void write_tiff(const std::string& file, const TiffLayout& layout,
                const TiffDescription& description, const TileSupply& supply);

/// Copies a TIFF of that layout, in that compression, and adds overviews.
void copy_as_cog(const std::string& from, const std::string& to, const TiffLayout& layout,
                 bool is_sparse);

}  // namespace chunkrun
