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
  /// The steps between stop tests, if the run has one.
  std::optional<std::int64_t> check_every;
  /// What the host can hold before tiles spill, and how fast they then move.
  std::int64_t host_bytes = std::int64_t{1} << 62;
  double disk_bytes_per_second = 0.5e9;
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

/// One device's share of the grid, which it keeps from epoch to epoch.
struct Band {
  Box tiles;            ///< In tiles. Empty if there are too few to go round.
  Shape window;         ///< The largest window, margins included.
  Shape window_counts;  ///< How many windows there are down and across.
  std::int64_t pitch = 0;
  std::int64_t buffer_bytes = 0;  ///< Of one window buffer.
  bool is_resident = true;        ///< Whether its tiles all stay in the device's cache.
};

inline bool are_all_resident(const std::vector<Band>& bands) {
  return std::all_of(bands.begin(), bands.end(), [](const Band& band) { return band.is_resident; });
}

struct Plan {
  Shape grid;
  Shape tile;
  Shape window;  ///< The largest on any device.
  std::int64_t window_count = 0;
  std::int64_t epoch = 0;
  std::int64_t fused = 0;         ///< The most on any device.
  std::int64_t buffer_count = 0;  ///< One for each field, and a second for each written field.
  std::vector<Band> bands;        ///< One for each device.
};

struct Window {
  Box core;    ///< Whole tiles, whose next version the visit makes.
  Box extent;  ///< The core and its margin, which the visit reads.
  std::size_t device = 0;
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

/// The plan with the least estimated time within the budgets, for `steps >= 1`. Bands are sized by
/// their kernels' speeds. Throws BudgetError if there is none.
Plan make_plan(const Workload& workload, const std::vector<Machine>& machines);

/// The most stop tests that can fall within one epoch.
std::int64_t most_checks_in_epoch(const Workload& workload);

/// The sweep that starts at `first_step`. Each retraces the one before, so it starts with the tiles
/// that are still cached. Windows beside another band come first, so that their tiles can travel
/// while the rest compute.
Epoch plan_epoch(const Workload& workload, const Plan& plan, std::int64_t index,
                 std::int64_t first_step);

}  // namespace chunkrun
