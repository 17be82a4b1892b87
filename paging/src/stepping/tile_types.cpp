#include "stepping/tile_types.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>

namespace chunkrun {
namespace {

bool fits(const Tile& tile, ElementType type) {
  if (!tile.uniform) return holds_all_of(type, tile.type);
  std::uint64_t stored = 0;
  std::uint64_t back = 0;
  store_cells(&*tile.uniform, tile.type, 1, &stored, type);
  widen_cells(&stored, type, 1, &back, ElementType::float64);
  return back == tile.uniform_as(ElementType::float64);
}

// The narrowest that is known to hold the grid's present cells.
ElementType held_type(const GridState& grid) {
  using enum ElementType;
  for (const ElementType type : {uint8, int8, int16, uint16, float16}) {
    if (size_of(type) < size_of(grid.cell.type) &&
        std::ranges::all_of(grid.tiles, [&](const TileRef& tile) { return fits(*tile, type); }))
      return type;
  }
  return grid.cell.type;
}

}  // namespace

void choose_tile_types(const RunRequest& run, bool has_peers, Workload& work) {
  const ElementType computed = work.footprint.type;
  std::vector<ElementType> held;
  // Ranks see different tiles, and take those that they are sent to be of their grids' types.
  for (const GridState* grid : run.grids)
    held.push_back(has_peers ? grid->cell.type : held_type(*grid));
  work.result_types = run.rule->result_types(held);
  work.result_types.resize(run.grids.size(), computed);
  ElementType widest = ElementType::uint8;
  const auto allow_for = [&](ElementType type) {
    if (size_of(type) > size_of(widest)) widest = type;
  };
  for (std::size_t field = 0; field < run.grids.size(); ++field) {
    const GridState& grid = *run.grids[field];
    const ElementType type = grid.cell.type;
    ElementType& result = work.result_types[field];
    const bool is_written = work.footprint.fields[field].written;
    if (type != computed && (type == ElementType::float32 || type == ElementType::float64)) {
      throw UsageError(fmt::format("the run computes in {}, but one of its grids is {}.",
                                   name_of(computed), name_of(type)));
    }
    if (is_written && !holds_all_of(type, result)) {
      throw UsageError(
          fmt::format("a grid of {} cannot hold all that the run may assign to it, such as NaN. "
                      "Copy it to a grid of {}.",
                      name_of(type), name_of(computed)));
    }
    if (has_peers) result = type;
    if (is_written) allow_for(result);
    if (has_peers) allow_for(type);
    for (const TileRef& tile : grid.tiles) {
      if (!tile->uniform && !has_peers) allow_for(tile->type);
    }
  }
  work.widest_tile = widest;
}

void compile_copies(const RunRequest& run, const Workload& work, PieceCopier& copier) {
  const ElementType computed = work.footprint.type;
  for (std::size_t field = 0; field < run.grids.size(); ++field) {
    const FieldAccess access = work.footprint.fields[field];
    if (access.written) copier.kernel_for(computed, work.result_types[field]);
    if (!access.read) continue;
    if (access.written) copier.kernel_for(work.result_types[field], computed);
    for (const TileRef& tile : run.grids[field]->tiles) {
      if (!tile->uniform) copier.kernel_for(tile->type, computed);
    }
  }
}

}  // namespace chunkrun
