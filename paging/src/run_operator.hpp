#pragma once

#include "store.hpp"

namespace chunkrun {

/// Checks, compiles, plans, reserves memory, and sweeps. It returns or throws with all lanes idle.
RunSummary run_operator(Store& store, const TileOperator& rule,
                        const std::vector<GridState*>& grids, const RunOptions& options,
                        const ManagerOptions& manager_options);

}  // namespace chunkrun
