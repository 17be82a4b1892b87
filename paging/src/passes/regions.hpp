#pragma once

#include "store/store.hpp"

/// Copies between tiles and plain arrays on the host.
namespace chunkrun {

/// Cells in rows that are `cols` apart.
struct HostArray {
  std::byte* first = nullptr;
  std::int64_t cols = 0;
  ElementType type = ElementType::float32;
};

/// Has `lane` copy a piece of `tile` to the start of an array, and then call `then`.
Ticket copy_out(Tiers& tiers, Lane& lane, Tile& tile, const Box& piece, const HostArray& to,
                Tickets after = {}, const std::function<void()>& then = nullptr);
/// Has the writer copy a piece of `tile` to its place in `region`.
void copy_piece_out(Tiers& tiers, Tile& tile, const Piece& piece, HostArray region);

void read_region(Store& store, const GridState& grid, const Box& region, void* cells);
void write_region(Store& store, GridState& grid, const Box& region, const void* cells);

/// Gives `to` the cells of a grid of another type.
void convert_grid(Store& store, const GridState& from, GridState& to);

}  // namespace chunkrun
