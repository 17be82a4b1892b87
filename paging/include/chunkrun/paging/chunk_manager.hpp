#pragma once

#include <chunkrun/core/grid_size.hpp>
#include <chunkrun/core/plan.hpp>
#include <chunkrun/core/tile_operator.hpp>
#include <chunkrun/paging/grid.hpp>
#include <chunkrun/paging/manager_options.hpp>

namespace chunkrun {

class RunObserver;
struct RunWatch;
class Tiling;

/// A sink for one of a run's grids, which takes each tile as the last epoch makes it.
struct RunOutput {
  Grid grid;
  std::shared_ptr<TileSink> sink;
};

/// Keeps one of a run's grids as it is after each multiple of RunOptions::every steps.
struct RunSnapshots {
  Grid grid;
  /// Gives the sink for each snapshot, from 0.
  std::function<std::shared_ptr<TileSink>(std::int64_t index)> sink_for;
};

/// Callbacks are made on the manager's thread, and must not call the manager.
struct RunOptions {
  /// With a stop test, the most steps.
  std::int64_t steps = 1;
  /// How many of those the grids have taken already.
  std::int64_t first_step = 0;
  /// The steps that a window advances on each visit. By default the planner chooses.
  std::optional<std::int64_t> epoch;
  std::vector<RunOutput> outputs;
  std::optional<std::int64_t> every;
  std::vector<RunSnapshots> snapshots;
  /// \deprecated These two have no effect. An attribute would warn wherever options are made.
  std::shared_ptr<RunObserver> observer;
  std::vector<Grid> observed;
  /// Whether to stop at the plan and its forecast, taking no memory and no step.
  bool only_plans = false;
  /// Whether the grids are left as zeros. A run of one epoch into `outputs` then needs no scratch,
  /// and no more memory for a larger grid.
  bool discards_grids = false;
  /// Called with the plan and the kernel's name, once the run can no longer be refused.
  std::function<void(const Plan&, const std::string&)> on_start;
  /// Called with the share of the steps that is done, from 0 to 1.
  std::function<void(double)> on_progress;
  /// A request to stop, from a callback or any thread, fails the run with Cancelled in about a
  /// second. Kept grids go back to the epoch's start, or finish it on ranks or if they spill.
  std::stop_token stop;
  /// Called after stop tests that did not hold, with the steps done and how near the test is.
  std::function<void(std::int64_t, const std::string&)> on_test;
};

struct RunSummary {
  Plan plan;
  Forecast forecast;
  std::string kernel;
  std::int64_t steps = 0;  ///< Those that were taken, with RunOptions::first_step.
  /// Whether it ended early, with a checkpoint.
  bool was_interrupted = false;
  /// Whether the stop test held, if there is one.
  std::optional<bool> converged;
  /// From the first transfer to the last. Compiling and reserving memory come before that.
  double seconds = 0;
  /// The warning that the stop test gave, if it held although the result may fall short.
  std::string caveat;
};

/// Stores grids as tiles, and pages them between disk, host and devices within memory budgets.
///
/// Thread-safe. Calls that return a Pending are queued, and take effect in the order made. The
/// destructor waits for them.
///
/// A call that is refused with a UsageError changes nothing. Any other failure costs only that
/// call. A grid that it was changing is left as it was, or at the run's last whole epoch, or else
/// is lost. Other grids are lost only with a device or scratch file that had their sole copy. Calls
/// on a lost grid are refused until all its cells are replaced.
class ChunkManager {
 public:
  explicit ChunkManager(ManagerOptions options = {});
  ~ChunkManager();
  ChunkManager(const ChunkManager&) = delete;
  ChunkManager& operator=(const ChunkManager&) = delete;

  const std::vector<DeviceInfo>& devices() const;
  /// With every default filled in.
  const ManagerOptions& options() const;

  /// A grid of zeros, which takes no memory for cells until it is written.
  Grid create(Shape shape, ElementType type = ElementType::float32);

  /// The same with tiles of its own, for map_tiles(). Other calls need their grids' tiles alike.
  Grid create_tiled(Shape shape, ElementType type, Shape tile);

  /// The same for a size that may be a volume's.
  Grid create_sized(const GridSize& size, ElementType type = ElementType::float32);

  /// A grid whose tiles are read from `source` when they are needed.
  Grid attach(std::shared_ptr<TileSource> source);

  /// Advances `fields`, which are distinct grids of one shape in the order of the footprint.
  Pending<RunSummary> run(std::shared_ptr<const TileOperator> rule, const std::vector<Grid>& fields,
                          RunOptions options = {});

  /// Throws BudgetError, with a budget that serves them all, unless each of these could run on
  /// grids of that shape.
  Pending<> check_budget(
      Shape shape,
      const std::vector<std::pair<std::shared_ptr<const TileOperator>, RunOptions>>& runs);

  /// Takes effect when all earlier calls have, on every device.
  Pending<> barrier();

  Pending<Statistics> statistics();

 private:
  friend struct RunWatch;
  Tiling tiling_for(Shape shape, std::int64_t depth) const;
  Grid make_grid(const Tiling& tiling, const GridSize& size, ElementType type,
                 std::shared_ptr<TileSource> source);

  std::shared_ptr<Engine> engine_;
};

}  // namespace chunkrun
