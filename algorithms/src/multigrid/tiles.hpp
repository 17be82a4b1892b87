#pragma once

#include "rims/passes.hpp"

namespace chunkrun::algorithms {

/// What a solve asks of the host's budget and of the tiles of the user's grids.
Needs solver_needs(Shape grid, const ManagerOptions& asked);

/// The tile of every level, in quads, for a manager with those options. `own` is the tile of the
/// user's grids. Throws BudgetError.
Shape solver_tile(Shape grid, const std::optional<Shape>& asked, Shape own,
                  const ManagerOptions& options);

}  // namespace chunkrun::algorithms
