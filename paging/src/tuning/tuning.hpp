#pragma once

#include "stepping/run_setup.hpp"

/// Puts measured rates, and the fastest shape of kernel, in place of a preparation's estimates.
/// None of it can change a result.
namespace chunkrun {

/// Takes what the cache and the links already know, if the run is long enough for that to matter.
void recall_tuning(const ManagerOptions& options, std::deque<DeviceTier>& tiers, Workload& work,
                   const RunRequest& run, Preparation& prepared);

/// Measures what is still unknown and worth the time, in the plan's reserved windows. Returns
/// whether the plan should be made again.
bool tune(const ManagerOptions& options, std::deque<DeviceTier>& tiers, const Workload& work,
          const RunRequest& run, Preparation& prepared);

}  // namespace chunkrun
