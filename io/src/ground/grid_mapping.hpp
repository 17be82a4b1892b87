#pragma once

#include "cf/geo_transform.hpp"
#include "dataset/input_file.hpp"

namespace chunkrun {

/// What a dataset says of its coordinate system.
struct GridMapping {
  /// Text for PROJ, if there is any.
  std::string system;
  /// Whether CF's name for it says that the coordinates are degrees.
  bool is_in_degrees = false;
  /// Of the planet, in metres, or 0.
  double radius = 0;
  /// Of the whole dataset, before any slice.
  std::optional<GeoTransform> transform;
};

/// The text for PROJ among those attributes, or nothing.
std::string system_in(const Attributes& attributes);

GridMapping grid_mapping_of(const InputFile& file, const Variable& dataset);

}  // namespace chunkrun
