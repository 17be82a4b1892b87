#pragma once

#include <chunkrun/io/metadata.hpp>

#include "dataset/selection.hpp"

/// CF metadata in GDAL's terms, which are text for the most part.
namespace chunkrun {

using TiffTags = std::vector<std::pair<std::string, std::string>>;

struct BandLabel {
  std::string description;
  std::string units;
  double scale = 1;
  double offset = 0;
  TiffTags tags;
  /// Red, green, blue and alpha for each value, if it has a palette.
  std::vector<std::uint8_t> palette;
};

/// One for each 2D slice of a dataset, in row-major order. The descriptions of a dataset that
/// `shares_file` start with its name.
std::vector<BandLabel> band_labels_of(const std::string& path, const Metadata& metadata,
                                      const Sides& leading_sides, bool shares_file);

/// Adds the attributes that GDAL has no other place for, unless their names are taken.
void add_tags(TiffTags& tags, const Attributes& attributes, const std::string& prefix = {});

}  // namespace chunkrun
