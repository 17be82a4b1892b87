#pragma once

#include <chunkrun/core/tile_pass.hpp>

#include "store/store.hpp"

namespace chunkrun {

void reduce_tiles(Store& store, const std::vector<GridState*>& grids, TileReduction& reduction,
                  const std::stop_token& stop);

/// Gives the first grid new tiles.
void update_tiles(Store& store, const std::vector<GridState*>& grids, const TileUpdate& update);

}  // namespace chunkrun
