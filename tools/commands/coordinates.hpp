#pragma once

#include <chunkrun/core/geometry.hpp>
#include <chunkrun/io/metadata.hpp>
#include <optional>

/// Coordinates of cells' centres for a new grid, with north at row 0.
namespace chunkrun::tool {

/// `y` and `x` in metres from the south-west corner.
Metadata projected_coordinates(Shape shape, double cell_size);

/// `lat` from 90 to -90 degrees, and `lon` from -180 to 180.
Metadata global_coordinates(Shape shape);
/// Puts a volume's axis before those. With a `cell_size` it has heights, which start from 0.
void add_planes(Metadata& metadata, std::int64_t planes, std::optional<double> cell_size);

}  // namespace chunkrun::tool
