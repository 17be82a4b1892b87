#pragma once

#include <chunkrun/paging/chunk_manager.hpp>
#include <chunkrun/paging/run_observer.hpp>
#include "plan/planner.hpp"

#include "store/store.hpp"

namespace chunkrun {

/// A call of ChunkManager::run, with states in place of handles.
struct Run {
  std::shared_ptr<const TileOperator> rule;
  std::vector<GridState*> grids;
  std::vector<std::pair<GridState*, std::shared_ptr<TileSink>>> outputs;
  std::vector<std::pair<GridState*, decltype(RunSnapshots::sink_for)>> snapshots;
  std::vector<GridState*> observed;
  RunOptions options;

  bool has_steps() const { return options.steps > options.first_step; }
};

/// Checks, compiles, plans, reserves memory, and sweeps. It returns or throws with all lanes idle.
RunSummary run_operator(Store& store, const Run& run);

}  // namespace chunkrun
