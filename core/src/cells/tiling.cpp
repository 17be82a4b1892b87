#include <fmt/format.h>

#include <bit>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/grid_size.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/tiling.hpp>

namespace chunkrun {
namespace {

// Each tile has a record in host memory, whether or not its cells are there.
constexpr std::int64_t max_tiles = std::int64_t{1} << 24;

// A run of cells along one axis that lies within one tile.
struct Span {
  std::int64_t tile;
  std::int64_t in_tile;
  std::int64_t in_region;
  std::int64_t length;
};

std::vector<Span> spans(std::int64_t begin, std::int64_t end, std::int64_t side,
                        std::int64_t tile_side) {
  std::vector<Span> result;
  for (std::int64_t at = begin; at < end; at += result.back().length) {
    const std::int64_t cell = (at % side + side) % side;
    const std::int64_t in_tile = cell % tile_side;
    result.push_back({cell / tile_side, in_tile, at - begin,
                      std::min({tile_side - in_tile, side - cell, end - at})});
  }
  return result;
}

std::int64_t power_of_two_within(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(value)));
}

// Windows are skewed along the first axis and ranks divide it, so a tile takes few planes.
Shape tile_of_lines(Shape grid, std::int64_t lines, std::int64_t device_count) {
  const std::int64_t most_planes =
      std::max<std::int64_t>(1, grid.rows / (device_count == 1 ? 1 : 2 * device_count));
  std::int64_t planes = 1;
  while (16 * planes * planes <= lines && 2 * planes <= most_planes) planes *= 2;
  const std::int64_t rows = std::min(power_of_two_within(lines / planes), grid.cols);
  return {std::min(power_of_two_within(lines / rows), most_planes), rows};
}

}  // namespace

void check_grid(Shape grid, std::int64_t depth) {
  const auto size = [&] { return GridSize::of_lines(grid, depth).text(); };
  if (std::min({grid.rows, grid.cols, depth}) < 1)
    throw UsageError(fmt::format("a grid of {} has no cells.", size()));
  if (std::max(grid.rows, grid.cols) > max_grid_side ||
      grid.rows > max_grid_cells / grid.cols / depth) {
    throw UsageError(fmt::format(
        "a grid of {} is past the limits of 2^40 cells a side and 2^48 in all.", size()));
  }
  if (depth > max_depth)
    throw UsageError(fmt::format("a volume of {} is past the limit of 2^28 columns.", size()));
}

Tiling::Tiling(Shape grid, Shape tile)
    : grid_(grid), tile_{std::min(tile.rows, grid.rows), std::min(tile.cols, grid.cols)} {
  check_grid(grid);
  if (tile.rows < 1 || tile.cols < 1) {
    throw UsageError(fmt::format("a tile of {} has no cells.", format_shape(tile)));
  }
  counts_ = {ceil_div(grid.rows, tile_.rows), ceil_div(grid.cols, tile_.cols)};
  if (counts_.cells() > max_tiles) {
    throw UsageError(
        fmt::format("a grid of {} has {} tiles of {}, and the limit is {}. Use larger tiles.",
                    format_shape(grid), counts_.cells(), format_shape(tile_), max_tiles));
  }
}

Box Tiling::box(std::size_t tile) const {
  const auto index = static_cast<std::int64_t>(tile);
  const std::int64_t top = index / counts_.cols * tile_.rows;
  const std::int64_t left = index % counts_.cols * tile_.cols;
  return Box{top, left, top + tile_.rows, left + tile_.cols}.clipped(Box::of(grid_));
}

Box Tiling::cells_of(const Box& tiles) const {
  return Box{tiles.top * tile_.rows, tiles.left * tile_.cols, tiles.bottom * tile_.rows,
             tiles.right * tile_.cols}
      .clipped(Box::of(grid_));
}

std::vector<Piece> Tiling::pieces(const Box& region) const {
  const std::vector<Span> across = spans(region.left, region.right, grid_.cols, tile_.cols);
  std::vector<Piece> result;
  for (const Span& y : spans(region.top, region.bottom, grid_.rows, tile_.rows)) {
    for (const Span& x : across) {
      result.push_back(
          {static_cast<std::size_t>(y.tile * counts_.cols + x.tile),
           {y.in_tile, x.in_tile, y.in_tile + y.length, x.in_tile + x.length},
           {y.in_region, x.in_region, y.in_region + y.length, x.in_region + x.length}});
    }
  }
  return result;
}

Shape tile_of_area(Shape grid, std::int64_t cells) {
  check_grid(grid);
  std::int64_t rows = 1;
  while (4 * rows * rows <= cells) rows *= 2;
  rows = std::min(rows, grid.rows);
  const std::int64_t cols = std::min(power_of_two_within(cells / rows), grid.cols);
  return {std::clamp(power_of_two_within(cells / cols), rows, grid.rows), cols};
}

Shape default_tile(Shape grid, std::int64_t device_budget, std::int64_t device_count,
                   std::int64_t depth) {
  check_grid(grid, depth);
  const std::int64_t cells = grid.cells() * depth;
  if (cells > std::int64_t{1} << 40) {
    throw UsageError(fmt::format("a grid of {} is past the limit of 2^40 cells.",
                                 GridSize::of_lines(grid, depth).text()));
  }
  constexpr std::int64_t fewest_cells = 256;
  constexpr std::int64_t most_cells = std::int64_t{1} << 20;
  // 512 float32 tiles fill the budget.
  const std::int64_t for_budget = std::clamp(device_budget / 2048, fewest_cells, most_cells);
  // The records of a field's tiles then take at most a few hundred MiB, however vast the grid.
  const std::int64_t for_bookkeeping = cells >> 18;
  const std::int64_t for_devices =
      device_count == 1 ? most_cells : cells / (16 * device_count * device_count);
  const std::int64_t for_sleeping = std::max<std::int64_t>(cells / 256, 1 << 14);
  const std::int64_t in_tile =
      std::max(std::min({for_budget, for_devices, for_sleeping}), for_bookkeeping + 1);
  return depth == 1 ? tile_of_area(grid, in_tile)
                    : tile_of_lines(grid, std::max<std::int64_t>(1, in_tile / depth), device_count);
}

}  // namespace chunkrun
