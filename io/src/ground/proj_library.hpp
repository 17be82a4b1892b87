#pragma once

#include <optional>
#include <string>

/// What PROJ says of a coordinate system, given as WKT, a PROJ string or a code such as EPSG:2263.
/// PROJ is loaded on first use, and all of these give nothing without it.
namespace chunkrun::proj {

struct Units {
  bool are_angles = false;
  /// Radians or metres in one unit along the ground.
  double size = 1;
  /// Metres in one unit of height, if the system has heights.
  std::optional<double> height;
  double semi_major_axis = 0;
};

bool is_installed();

std::optional<Units> units_of(const std::string& system);

/// The order of their axes does not count.
std::optional<bool> are_equivalent(const std::string& a, const std::string& b);

}  // namespace chunkrun::proj
