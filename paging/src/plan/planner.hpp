#pragma once

#include <chunkrun/core/cell_layout.hpp>
#include <chunkrun/core/plan.hpp>
#include <chunkrun/core/tile_operator.hpp>
#include <chunkrun/core/tiling.hpp>
#include <optional>
#include <vector>

/// The planner is pure: it turns descriptions into descriptions and calls no device or file.
namespace chunkrun {

/// In bytes a second.
struct DiskRates {
  double write = 0.5e9;
  double read = 1e9;
};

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
  DiskRates disk;
  /// The steps between snapshots, each of which ends an epoch.
  std::optional<std::int64_t> snapshot_every;
  std::int64_t longest_epoch = max_steps;
  /// In tiles, the band that this rank computes, if other ranks compute the rest.
  std::optional<Box> rank_band;
  double network_bytes_per_second = 3e9;

  /// For each field, how its new tiles are stored.
  std::vector<ElementType> result_types;
  /// The widest type of any tile, if that is not the footprint's.
  std::optional<ElementType> widest_tile;
  /// Whether tiles pass from files through the devices to files in one epoch, if the budgets allow.
  bool streams = false;
  std::optional<std::int64_t> record_every;
  /// How often a step needs totals over the whole grid.
  std::int64_t meetings = 0;
  /// How many sweeps such a step takes, unless one window holds the grid.
  std::int64_t sweeps_in_step = 1;
  /// Whether the operator was fitted to a window that holds the whole grid.
  bool needs_one_window = false;

  /// In windows, and in tiles.
  CellLayout cell() const { return {footprint.type, footprint.depth}; }
  CellLayout tile_cell() const { return {widest_tile.value_or(footprint.type), footprint.depth}; }
  std::int64_t slot_bytes() const { return chunkrun::slot_bytes(tiling, tile_cell()); }
  /// No epoch of the run is longer.
  std::int64_t longest_visit() const {
    return std::min({steps, epoch.value_or(steps), snapshot_every.value_or(steps), longest_epoch});
  }
  Box own_tiles() const { return rank_band.value_or(Box::of(tiling.counts())); }
  std::int64_t own_cells() const { return tiling.cells_of(own_tiles()).cells(); }
};

/// Ranks have runs of whole tile rows, in order and as even as can be. Rank 0's is never empty.
Box band_of_rank(const Tiling& tiling, int rank, int count);
/// The same band in cells.
Box cells_of_rank(const Tiling& tiling, int rank, int count);
int rank_of_row(const Tiling& tiling, std::int64_t tile_row, int count);

/// In order, the tile rows outside a rank's band that its margins reach in an epoch.
std::vector<std::int64_t> halo_rows(const Workload& workload, const Box& band, std::int64_t epoch);
/// What this rank receives after an epoch: those rows, of each field that is read and written.
double halo_bytes_in_epoch(const Workload& workload, std::int64_t epoch);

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

inline bool are_all_resident(const std::vector<Band>& bands) {
  return std::all_of(bands.begin(), bands.end(), [](const Band& band) { return band.is_resident; });
}

/// Windows have margins that their neighbours compute too, unless they are skewed. Skewed windows
/// follow one another up or down a chain. The seam between two starts in the later one's core and
/// retreats at each launch, so the later one finds its neighbouring rows computed already.
struct Window {
  Box core;    ///< Whole tiles, whose next version the visit makes.
  Box extent;  ///< What the visit's buffers hold.
  std::size_t device = 0;
  Box chain;     ///< The cores of the whole chain, or just this one.
  Box gathered;  ///< The part of the extent that comes from tiles, and not from the window before.
  bool runs_upwards = false;

  bool follows() const { return runs_upwards ? core.bottom < chain.bottom : core.top > chain.top; }
};

/// Whether the budget holds the smallest window. That does not depend on the kernel.
bool fits_budget(const Workload& workload, const Machine& machine);

/// Unless each of one or more workloads fits, throws a BudgetError with a budget that serves all.
void require_budget(const std::vector<Workload>& workloads, const Machine& machine);

/// Steps that need totals are taken one a visit, unless one window can hold the grid.
///
/// The plan with the least estimated time within the budgets, for `steps >= 1`. Bands are sized by
/// their kernels' speeds. Throws BudgetError if there is none.
Plan make_plan(const Workload& workload, const std::vector<Machine>& machines);

/// For a run from files to files. Reading, stepping and writing overlap only from one window to the
/// next, so this keeps windows small wherever that gains more than their margins cost.
void limit_windows_for_files(Workload& work, std::vector<Machine>& machines);

/// The steps of an epoch that takes about a second, or longer if its transfers would otherwise
/// show.
std::int64_t brief_epoch(const Workload& workload, const Plan& plan,
                         const std::vector<Machine>& machines);

/// Whether an epoch is too long to wait for, and its first tiles can be kept at little cost.
bool is_worth_rewinding(const Workload& workload, const Plan& plan,
                        const std::vector<Machine>& machines);

/// Whether one window holds the whole grid, so that its kernel can take totals by itself.
bool has_grid_in_one_window(const Workload& workload, const std::vector<Band>& bands);

/// The most stop tests and records that can fall within one epoch.
std::int64_t most_checks_in_epoch(const Workload& workload);

/// The planned steps of the epoch that starts at `first_step`. A run may only shorten it.
std::int64_t epoch_length(const Workload& workload, const Plan& plan, std::int64_t first_step);

/// The windows of the run's `index`th sweep, over `awake`, which are disjoint boxes of tiles. Each
/// sweep retraces the one before, so it starts with the tiles that are still cached. Unless they
/// are skewed, windows beside another band come first, so that their tiles travel while the rest
/// compute.
std::vector<Window> plan_windows(const Workload& workload, const Plan& plan, std::int64_t index,
                                 std::int64_t steps, std::span<const Box> awake);

/// With `keeps_grids`, the results must be stored even after a single epoch.
Forecast forecast(const Workload& workload, const Plan& plan, bool keeps_grids);

}  // namespace chunkrun
