#pragma once

#include "run/run_operator.hpp"

namespace chunkrun {

/// Throws UsageError if the run's options or its operator's footprint are out of range.
Workload workload_of(Store& store, const Tiling& tiling, const Run& run);

/// Throws BudgetError, with a budget that serves them all, unless every run fits every device.
void require_budget(Store& store, const Tiling& tiling, const std::vector<Run>& runs);

/// What a device takes for a run beside windows and tiles, in words.
struct SideWords {
  std::int64_t totals = 0;
  std::int64_t table = 0;
  /// For finding the tiles that have changed, or 0 if none may sleep.
  std::int64_t changes = 0;
};

/// A run's kernels and plan, with one of each kind of thing for each device.
struct Preparation {
  SideWords words;
  std::vector<std::unique_ptr<WindowKernel>> kernels;
  std::vector<Machine> machines;
  Plan plan;
  std::int64_t longest_visit = 0;
  /// For a kernel that is yet to be measured, the key under which to keep the result.
  std::vector<std::optional<std::string>> unmeasured;
  /// Whether the measuring tries rival kernels too.
  bool holds_contest = false;
};

/// Compiles and plans a run of at least one step. It takes no memory, and may lower the work's
/// longest epoch. Throws UsageError.
Preparation prepare(Store& store, Workload& work, const Run& run);

/// Takes the plan's windows and tiles. It plans again if memory is short, or if it has
/// measured the kernels.
void reserve(Store& store, const Workload& work, const Run& run, Preparation& prepared);

}  // namespace chunkrun
