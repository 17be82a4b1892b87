#pragma once

#include "run/run_operator.hpp"

namespace chunkrun {

/// The run as this rank is to make it beside the others. Its outputs, snapshots and observer are
/// rank 0's. The other ranks have their own sinks for those, or null, and an observer that follows.
/// Throws UsageError if the ranks were given different runs.
RunRequest joint_run(Store& store, const RunRequest& run);

}  // namespace chunkrun
