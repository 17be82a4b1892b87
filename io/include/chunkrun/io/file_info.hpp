#pragma once

#include <chunkrun/core/element_type.hpp>
#include <optional>
#include <string>
#include <vector>

namespace chunkrun {

/// A dataset of numbers. A grid has two or more axes, and a series has one.
struct GridInfo {
  std::string dataset;
  std::vector<std::int64_t> sides;
  std::vector<std::int64_t> chunk;      ///< Empty if it has no chunks.
  std::vector<std::string> dimensions;  ///< One for each axis, and empty where it has no name.
  ElementType type = ElementType::float32;
  std::string codec;  ///< Such as "none" or "shuffle+gzip:4".
  std::string units;
  std::string long_name;
  bool is_encoded = false;     ///< It declares missing or packed values.
  bool is_coordinate = false;  ///< It holds other datasets' coordinates or their bounds.
};

struct FileInfo {
  std::string format;  ///< Such as "HDF5", "NetCDF-4" or "NetCDF-3 classic".
  std::vector<GridInfo> grids;
  /// If it is a running job, the step of its latest barrier.
  std::optional<std::int64_t> step;
  /// About datasets and links that cannot be opened.
  std::vector<std::string> warnings;
  /// Coordinates are not among these.
  std::vector<GridInfo> series;
};

}  // namespace chunkrun
