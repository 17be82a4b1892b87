#pragma once

#include <chunkrun/core/geometry.hpp>
#include <chunkrun/io/metadata.hpp>

/// Coordinates of cells' centres for a new grid, with north at row 0.
namespace chunkrun::tool {

/// `y` and `x` in metres from the south-west corner.
Metadata projected_coordinates(Shape shape, double cell_size);

/// `lat` from 90 to -90 degrees, and `lon` from -180 to 180.
Metadata global_coordinates(Shape shape);

}  // namespace chunkrun::tool
