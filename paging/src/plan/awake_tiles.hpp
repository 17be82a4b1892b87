#pragma once

#include "plan/planner.hpp"

namespace chunkrun {

/// The part of the grid that an epoch has to compute.
struct AwakeTiles {
  std::int64_t steps = 0;
  std::vector<Box> boxes;  ///< In tiles, and disjoint.
  /// The estimated time, as a share of the whole grid's.
  double share = 1;
};

/// Covers every tile that a change in one of `seeds` can reach in `steps`, with boxes that are few
/// enough to be worth their margins and launches.
AwakeTiles awake_tiles(const Workload& work, const Machine& machine, std::span<const Box> seeds,
                       std::int64_t steps);

/// The same, for the epoch of at most `steps` that should take the least time for each of its
/// steps.
AwakeTiles cheapest_awake_tiles(const Workload& work, const Machine& machine,
                                std::span<const Box> seeds, std::int64_t steps);

}  // namespace chunkrun
