#pragma once

#include "store/store.hpp"

/// Copies between tiles and plain arrays on the host. All are made on the host's writer lane.
namespace chunkrun {

/// Starts copying a piece of `tile` into `region`, an array whose rows are `region_cols` long.
void copy_piece_out(Tiers& tiers, Tile& tile, const Piece& piece, std::byte* region,
                    std::int64_t region_cols);

void read_region(Store& store, const GridState& grid, const Box& region, void* cells);
void write_region(Store& store, GridState& grid, const Box& region, const void* cells);

}  // namespace chunkrun
