#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/paging/grid_facts.hpp>

#include "passes/tile_visit.hpp"
#include "store/engine.hpp"

namespace chunkrun {

void VisitedCells::require(ElementType asked) const {
  if (asked == type) return;
  throw UsageError(
      fmt::format("a visitor took cells of {} for {}.", name_of(type), name_of(asked)));
}

Pending<> visit_tiles(TileVisit visit) {
  std::vector<Grid> grids = std::exchange(visit.reads, {});
  const auto read_count = std::ssize(grids);
  const std::vector<VisitOutput> writes = std::exchange(visit.writes, {});
  for (const VisitOutput& output : writes) grids.push_back(output.grid);
  if (grids.empty() || !visit.visitor) throw UsageError("a visit needs a grid and a visitor.");
  constexpr std::int64_t widest_halo = 1 << 20;
  if (std::min({visit.halo.rows, visit.halo.cols, visit.work_bytes}) < 0 ||
      std::max(visit.halo.rows, visit.halo.cols) > widest_halo || visit.work_bytes > max_grid_cells)
    throw UsageError("a visit's halo and work must be neither negative nor vast.");
  for (const std::size_t index : visit.read_once) {
    if (std::cmp_greater_equal(index, read_count))
      throw UsageError(fmt::format("a visit has no grid {} to read once.", index));
  }
  const std::vector<GridState*> states = GridFacts::states_of(grids);
  if (std::ranges::any_of(states, &GridState::is_volume))
    throw UsageError("a volume cannot be visited. Use read() and write().");
  Engine& engine = *states.front()->engine;
  if (engine.options().ranks->count() > 1)
    throw UsageError("grids on several ranks cannot be visited. Use read_own() and write_own().");

  VisitRequest request{.reads = {states.begin(), states.begin() + read_count},
                       .options = std::move(visit)};
  auto state = states.begin() + read_count;
  for (const VisitOutput& output : writes) {
    if (std::count(states.begin() + read_count, state, *state) > 0)
      throw UsageError("a visit cannot write one grid twice.");
    request.writes.push_back({*state++, output.sinks, output.is_kept});
  }
  return engine.queue(
      [request = std::move(request)](Store& store) { perform_visit(store, request); });
}

}  // namespace chunkrun
