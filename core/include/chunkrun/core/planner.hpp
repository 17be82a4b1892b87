#pragma once

#include <chunkrun/core/tile_operator.hpp>
#include <chunkrun/core/tiling.hpp>
#include <optional>
#include <vector>

/// The planner is pure: it turns descriptions into descriptions and calls no device or file.
namespace chunkrun {

inline constexpr std::int64_t max_steps = 1'000'000'000'000;

struct Workload {
  Tiling tiling;
  Footprint footprint;
  std::int64_t steps = 1;
  /// Steps a visit, if the user has fixed them.
  std::optional<std::int64_t> epoch;
  /// Whether the tile came from default_tile(), and so would differ under another budget.
  bool tile_follows_budget = false;
};

/// A device as the planner sees it. The rates are estimates, and only their ratios matter.
struct Machine {
  std::int64_t budget = 0;
  std::int64_t reserved_bytes = 0;  ///< The part of the budget that is already spent.
  std::int64_t max_buffer_bytes = std::int64_t{1} << 50;
  /// Whether tiles reach the device without being copied.
  bool shares_host_memory = false;
  KernelProfile kernel;
  double link_bytes_per_second = 32e9;  ///< Each way, with both ways busy.
  double copy_bytes_per_second = 1e12;  ///< Between tiles and windows, on the device.
  double command_seconds = 10e-6;       ///< The fixed cost of a launch or a transfer.
};

struct Plan {
  Shape grid;
  Shape tile;
  Shape window;         ///< The largest window, margins included.
  Shape window_counts;  ///< How many windows there are down and across.
  std::int64_t epoch = 0;
  std::int64_t fused = 0;
  std::int64_t pitch = 0;
  std::int64_t buffer_bytes = 0;  ///< Of one window buffer.
  std::int64_t buffer_count = 0;  ///< One for each field, and a second for each written field.
};

struct Window {
  Box core;    ///< Whole tiles, whose next version the visit makes.
  Box extent;  ///< The core and its margin, which the visit reads.
};

/// One sweep over the grid.
struct Epoch {
  std::int64_t first_step = 0;
  std::int64_t steps = 0;
  std::vector<Window> windows;  ///< In the order of their visits.
};

/// The bytes that one tile takes in a cache. Ragged tiles take as much as whole ones.
std::int64_t slot_bytes(const Tiling& tiling, ElementType type);

/// Whether the budget holds the smallest window. That does not depend on the kernel.
bool fits_budget(const Workload& workload, const Machine& machine);

/// Unless each of one or more workloads fits, throws a BudgetError with a budget that serves all.
void require_budget(const std::vector<Workload>& workloads, const Machine& machine);

/// The plan with the least estimated time within the budget, for `steps >= 1`.
/// Throws BudgetError if there is none.
Plan make_plan(const Workload& workload, const Machine& machine);

std::int64_t epoch_count(const Workload& workload, const Plan& plan);

/// Each epoch retraces the one before, so it starts with the tiles that are still cached.
Epoch plan_epoch(const Workload& workload, const Plan& plan, std::int64_t index);

}  // namespace chunkrun
