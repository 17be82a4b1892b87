#pragma once

#include <chunkrun/io/input_dataset.hpp>

#include "ground/grid_axes.hpp"

namespace chunkrun {

/// As InputDataset::coordinate_source(), for `Direction::east` or `Direction::north`.
std::shared_ptr<TileSource> cell_coordinates(const GridAxes& axes, Direction direction,
                                             ElementType type);

}  // namespace chunkrun
