#include "multigrid/tiles.hpp"

#include <fmt/format.h>

#include <chunkrun/core/quantities.hpp>

#include "multigrid/hierarchy.hpp"
#include "multigrid/survey.hpp"

namespace chunkrun::algorithms {
namespace {

// Bytes for each quad of a tile and its margin: in the largest slot; in any map's window; in the
// least slots of any map; and in all the slots that keep a device's link busy.
constexpr std::int64_t slot_bytes = 52;
constexpr std::int64_t window_bytes = 184;
constexpr std::int64_t least_slots_bytes = 192;
constexpr std::int64_t flowing_bytes = 2048;
// For each cell of a tile of the user's grids, in the map that makes the result.
constexpr std::int64_t own_bytes = 48;

constexpr Shape least_tile{block_rows, 8};
constexpr std::int64_t least_own_cells = Shape{36, 36}.cells();

Shape within(Shape tile, Shape quads) {
  return Box::of(tile).clipped(Box::of(quads)).shape();
}

std::int64_t with_margin(Shape tile, std::int64_t margin) {
  return Box::of(tile).grown({margin, margin}).cells();
}

Shape tile_for(Shape grid, Shape asked) {
  const Shape quads = quads_of(within(asked, grid));
  return {round_up(quads.rows, block_rows), std::max(quads.cols, least_tile.cols)};
}

// With about that many quads, its margin included. It takes whole rows if it can, since a tile that
// has none beside it crosses the link just once for its neighbours' margins.
Shape tile_of_area(Shape quads, std::int64_t area, bool is_cpu) {
  constexpr std::int64_t margins = 2 * kept_margin;
  const std::int64_t few_rows = area < 8192 ? block_rows : is_cpu ? 64 : 2 * block_rows;
  const std::int64_t widest =
      std::max(area / (std::min(few_rows, quads.rows) + margins), least_tile.cols);
  const std::int64_t cols = ceil_div(quads.cols, ceil_div(quads.cols, widest));
  return {std::max(block_rows, round_down(area / (cols + margins), block_rows)), cols};
}

std::int64_t device_bytes(Shape tile, Shape own) {
  // Alignment, totals and a staged link's ring take the rest.
  constexpr std::int64_t small_things = 8192;
  const std::int64_t bytes = window_bytes * with_margin(tile, kept_margin + 3) +
                             least_slots_bytes * with_margin(tile, kept_margin + 1) +
                             own_bytes * with_margin(own, 2 * kept_margin + 1) + small_things;
  return bytes + bytes / 8;
}

}  // namespace

Needs solver_needs(Shape grid, const ManagerOptions& asked) {
  const Shape quads = quads_of(grid);
  const Shape tile = asked.tile && std::min(asked.tile->rows, asked.tile->cols) > 0
                         ? tile_for(grid, *asked.tile)
                         : least_tile;
  Needs needs = Survey::needs;
  needs.fixed_bytes = DirectSolver::bytes_for(coarsest_cells(quads * 2));
  needs.least_for_tiles =
      16 * round_up(slot_bytes * with_margin(within(tile, quads), kept_margin + 1), 64);
  if (asked.device_memory)
    needs.most_tile_cells = std::max(least_own_cells, *asked.device_memory / own_bytes / 8);
  return needs;
}

Shape solver_tile(Shape grid, const std::optional<Shape>& asked, Shape own,
                  const ManagerOptions& options) {
  const Shape quads = quads_of(grid);
  const std::int64_t budget = options.device_memory.value();
  const bool is_cpu = options.devices.front().kind == DeviceKind::cpu;
  // A CPU's window should stay in its cache. A GPU's launches should be long, but every device of
  // several needs some.
  const std::int64_t most = is_cpu ? std::int64_t{1} << 17 : std::int64_t{1} << 22;
  const std::int64_t shared = ceil_div(quads.cells(), std::ssize(options.devices));
  std::int64_t area = std::min({most, budget / flowing_bytes, std::max(shared, most / 16),
                                options.host_memory.value() / slot_bytes / 64});
  for (const DeviceInfo& device : options.devices)
    area = std::min(area, device.max_buffer_bytes / window_bytes / 4);
  const auto bytes_for = [&](Shape tile) { return device_bytes(within(tile, quads), own); };
  while (area > 0 && bytes_for(tile_of_area(quads, area, is_cpu)) > budget) area /= 2;
  const Shape tile = asked ? tile_for(grid, *asked) : tile_of_area(quads, area, is_cpu);
  // The kernels count a window's numbers in 32 bits.
  if (bytes_for(tile) > std::int64_t{8} << 30) {
    throw UsageError(fmt::format("tiles of {} are too large to solve on.",
                                 format_shape(within(tile * 2, grid))));
  }
  if (bytes_for(tile) <= budget) return tile;
  throw BudgetError(
      fmt::format("the device memory budget is too small to solve on tiles of {}. One that works "
                  "is {} bytes ({}).",
                  format_shape(within(tile * 2, grid)), bytes_for(tile),
                  format_size(bytes_for(tile))),
      bytes_for(tile));
}

}  // namespace chunkrun::algorithms
