#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/paging/grid_facts.hpp>

#include "mapping/tile_map.hpp"
#include "store/engine.hpp"

namespace chunkrun {
namespace {

MapRequest::Input input_of(MapInput input, GridState* grid) {
  const ElementType least = compute_type_for(grid->cell.type);
  const ElementType type = input.type.value_or(least);
  require_real(type);
  if (size_of(type) < size_of(least)) {
    throw UsageError(fmt::format("a map cannot read cells of {} as {}.", name_of(grid->cell.type),
                                 name_of(type)));
  }
  const Shape shape = input.shape.value_or(grid->tiling.grid());
  if (std::min(shape.rows, shape.cols) < 1 || std::max(shape.rows, shape.cols) > max_grid_side)
    throw UsageError(fmt::format("a map cannot take a grid as {}.", format_shape(shape)));
  return {grid, std::move(input.needs), input.wraps, input.outside, type, shape, input.is_consumed};
}

void check_output(const GridState& grid, const std::vector<VisitRequest::Output>& earlier) {
  require_real(grid.cell.type);
  for (const VisitRequest::Output& other : earlier) {
    if (other.grid == &grid) throw UsageError("a map cannot write one grid twice.");
    if (other.grid->tiling.counts() == grid.tiling.counts()) continue;
    throw UsageError(
        fmt::format("a map's outputs must have equally many tiles, but one has {} and another {}.",
                    format_shape(other.grid->tiling.counts()), format_shape(grid.tiling.counts())));
  }
}

}  // namespace

Pending<std::vector<std::uint64_t>> map_tiles(TileMap map) {
  if (map.writes.empty() || !map.compile) throw UsageError("a map needs an output and a kernel.");
  constexpr std::int64_t most_words = 1 << 20;
  if (std::min(map.work_bytes, map.word_count) < 0 || map.work_bytes > max_grid_cells ||
      map.word_count > most_words)
    throw UsageError("a map's work and totals must be neither negative nor vast.");
  std::vector<MapInput> reads = std::exchange(map.reads, {});
  const std::vector<VisitOutput> writes = std::exchange(map.writes, {});
  std::vector<Grid> grids;
  grids.reserve(reads.size() + writes.size());
  for (const MapInput& input : reads) grids.push_back(input.grid);
  for (const VisitOutput& output : writes) grids.push_back(output.grid);
  const std::vector<GridState*> states = GridFacts::states_of(grids);
  if (std::ranges::any_of(states, &GridState::is_volume))
    throw UsageError("a volume cannot be mapped. Use read() and write().");
  Engine& engine = *states.front()->engine;
  if (engine.options().ranks->count() > 1)
    throw UsageError("grids on several ranks cannot be mapped. Use read_own() and write_own().");

  MapRequest request{.options = std::move(map)};
  auto state = states.begin();
  for (MapInput& input : reads) request.reads.push_back(input_of(std::move(input), *state++));
  for (const VisitOutput& output : writes) {
    check_output(**state, request.writes);
    request.writes.push_back({*state++, output.sinks, output.is_kept});
  }
  return engine.queue_for<std::vector<std::uint64_t>>(
      [request = std::move(request)](Store& store) { return perform_map(store, request); });
}

}  // namespace chunkrun
