#pragma once

#include "memory/host_rows.hpp"
#include "store/store.hpp"

/// Copies between tiles and plain arrays on the host.
namespace chunkrun {

/// Cells in rows that are `cols` apart. They are as deep as those of the tile that is copied.
struct HostArray {
  std::byte* first = nullptr;
  std::int64_t cols = 0;
  ElementType type = ElementType::float32;
};

/// Has `lane` copy a piece of `tile` to the start of an array, and then call `then`.
Ticket copy_out(Tiers& tiers, Lane& lane, Tile& tile, const Box& piece, const HostArray& to,
                Tickets after = {}, const std::function<void()>& then = nullptr);
/// Has the writer copy `part` of `tile` to its place in an array that holds `region`. Both boxes
/// are in the grid's coordinates.
void copy_part_out(Tiers& tiers, Tile& tile, const Box& part, const Box& region, HostArray array);

/// Gives a grid a new version of a tile, in which `part` has those cells. The rest are the old
/// version's if it `keeps_rest`, and otherwise undefined.
void patch_tile(Store& store, GridState& grid, std::size_t index, const Box& part, bool keeps_rest,
                const HostRows& cells);
/// The same with the box and the cells of `patch`.
void patch_tile(Store& store, GridState& grid, std::size_t index, bool keeps_rest,
                const TileRef& patch);

void read_region(Store& store, const GridState& grid, const Box& region, void* cells);
void write_region(Store& store, GridState& grid, const Box& region, const void* cells);

/// Gives `to` the cells of a grid of another type.
void convert_grid(Store& store, const GridState& from, GridState& to);

}  // namespace chunkrun
