#pragma once

#include "stepping/run_guard.hpp"
#include "stepping/run_setup.hpp"
#include "store/store.hpp"

namespace chunkrun {

/// Throws UsageError if the run's options or its operator's footprint are out of range.
Workload workload_of(Store& store, const Tiling& tiling, const RunRequest& run);

/// Throws BudgetError, with a budget that serves them all, unless every run fits every device.
void require_budget(Store& store, const Tiling& tiling, const std::vector<RunRequest>& runs);

/// Compiles and plans a run of at least one step. It takes no memory. Throws UsageError.
Preparation prepare(Store& store, Workload& work, const RunRequest& run);

/// Takes the plan's windows and tiles. It plans again if memory is short, or if it has
/// measured the kernels.
void reserve(Store& store, const Workload& work, const RunRequest& run, Preparation& prepared);

/// A run that keeps its grids finishes a short epoch, and rewinds a longer one if that is cheap.
MidEpoch mid_epoch_of(const Workload& work, const RunRequest& run, const Preparation& prepared);

/// The run, with a form of its operator that is faster on such grids if there is one.
RunRequest fitted(Store& store, const Tiling& tiling, RunRequest run);

}  // namespace chunkrun
