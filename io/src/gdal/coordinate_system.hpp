#pragma once

#include <chunkrun/io/metadata.hpp>

#include "gdal/gdal_library.hpp"

/// Between GDAL's coordinate systems and the CF conventions' grid mappings.
namespace chunkrun::gdal {

/// The attributes of a grid mapping and of its two coordinates.
struct CfSystem {
  Attributes mapping;
  Attributes x;
  Attributes y;
};

/// `system` may be null. Throws Failure.
CfSystem cf_system_of(Handle system);

struct System {
  std::string wkt;
  bool is_geographic = false;
  /// Metres, or else degrees, in one of its units.
  double unit = 1;
  /// Whether nothing gave the Earth's shape, so that WGS 84 stands for it.
  bool assumes_datum = false;
};

/// The system that a grid mapping gives as text, or else by CF's parameters. False eastings are in
/// units of `metres_in_coordinate`. Throws Failure, with a clause about "its grid mapping".
System system_of(const Attributes& mapping, double metres_in_coordinate);

}  // namespace chunkrun::gdal
