#pragma once

#include <chunkrun/io/hdf5_input.hpp>

namespace chunkrun::tool {

/// All the 2D slices of an input as one grid, each below the one before.
std::shared_ptr<TileSource> stacked_source(const Hdf5Input& input, ElementType type);

}  // namespace chunkrun::tool
