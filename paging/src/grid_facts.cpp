#include <chunkrun/paging/grid_facts.hpp>

#include "store/engine.hpp"

namespace chunkrun {

Pending<std::vector<TileVersion>> GridFacts::versions(const Grid& grid) {
  const GridState* state = grid.state_.get();
  return state->engine->queue_for<std::vector<TileVersion>>([state](Store& /*store*/) {
    require_cells(*state);
    std::vector<TileVersion> versions;
    versions.reserve(state->tiles.size());
    for (const TileRef& tile : state->tiles) {
      versions.push_back({tile->box, tile});
      if (tile->uniform) versions.back().uniform = tile->uniform_as(state->cell.type);
    }
    return versions;
  });
}

const ManagerOptions& GridFacts::manager_options(const Grid& grid) {
  return grid.state_->engine->options();
}

std::vector<GridState*> GridFacts::states_of(const std::vector<Grid>& grids) {
  return Grid::states_of(*grids.front().state_->engine, grids);
}

}  // namespace chunkrun
