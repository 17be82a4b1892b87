#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/paging/chunk_manager.hpp>
#include <chunkrun/paging/manager_options.hpp>
#include <memory>

/// Looks into a run while it goes on, for checkpoints and live views. Every call here, in either
/// direction, is made on the manager's thread.
namespace chunkrun {

/// A grid as it was after one step. Its tiles count against the budgets until it is dropped. Both
/// calls only start the work, which RunView::then() follows.
class HeldGrid {
 public:
  virtual ~HeldGrid() = default;

  virtual void write_to(std::shared_ptr<TileSink> sink) = 0;
  /// `region` must be inside the grid, and `cells` must last until the work is done.
  virtual void read(const Box& region, void* cells) = 0;
};

class RunView {
 public:
  virtual ~RunView() = default;

  /// As of the latest barrier.
  virtual std::int64_t steps_done() const = 0;
  /// Whether the stop test held at that step.
  virtual bool has_converged() const = 0;
  /// As RunSummary::caveat.
  virtual std::string caveat() const = 0;
  virtual Statistics statistics() const = 0;

  /// Whether the host's budget, or else the scratch folder, has room for that many held grids.
  virtual bool has_room_to_hold(std::int64_t grid_count) const = 0;
  /// One of RunWatch::grids. Only at a barrier.
  virtual std::unique_ptr<HeldGrid> hold(std::size_t index) = 0;
  /// Has the thread that writes sinks call `work`, after all the snapshots, receivers, writes and
  /// reads so far. If it throws, the run fails. After a failure it is skipped.
  virtual void then(std::function<void()> work) = 0;
};

/// A run that has one keeps its epochs to a second or two, unless paging needs longer ones.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  /// Called before each epoch, the first too. Returns the most steps that it may take, or 0 to end
  /// the run here without its outputs.
  virtual std::int64_t at_barrier(RunView& view) = 0;
  /// Called after each launch.
  virtual void meanwhile(RunView& /*view*/) {}
  /// While this holds, meanwhile() is called thousands of times a second if the devices have work.
  virtual bool is_in_demand() const { return false; }
  /// Called at the barrier after the last step.
  virtual void at_end(RunView& /*view*/) {}
  /// Called last, however the run ends. It must drop every HeldGrid.
  virtual void let_go() noexcept {}
};

/// An observer, and the grids that it may hold.
struct RunWatch {
  std::shared_ptr<RunObserver> observer;
  std::vector<Grid> grids;

  /// As ChunkManager::run(), under this watch.
  Pending<RunSummary> run(ChunkManager& manager, std::shared_ptr<const TileOperator> rule,
                          const std::vector<Grid>& fields, RunOptions options) const;
};

}  // namespace chunkrun
