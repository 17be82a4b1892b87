#pragma once

#include <chunkrun/io/input_dataset.hpp>

namespace chunkrun {

/// All the 2D slices of an input as one grid, each below the one before.
std::shared_ptr<TileSource> stacked_source(const InputDataset& input, ElementType type);

}  // namespace chunkrun
