#pragma once

#include "passes/block_stream.hpp"
#include "run/halo_exchange.hpp"
#include "run/observation.hpp"
#include "run/stop_check.hpp"
#include "run/sweep.hpp"
#include "run/table_exchange.hpp"
#include "run/workspaces.hpp"
#include "sleep/sleep.hpp"
#include "store/store.hpp"

namespace chunkrun {

/// Carries out a plan, an epoch at a time, with the run's stop test, snapshots and outputs.
class RunLoop {
 public:
  /// The plan's memory must be reserved.
  RunLoop(const RunSetup& setup, Store& store, RunGuard& guard);

  /// Sets the summary's steps, and whether the stop test held.
  void run(RunSummary& summary);

 private:
  struct Stream {
    Stream(RunLoop& loop, const GridState& from, const SinkMaker& make_sink,
           const std::stop_token& stop)
        : grid(from), blocks(loop.tiers_, loop.peers_, from, make_sink, stop) {}

    const GridState& grid;
    BlockStream blocks;
    bool is_fed = false;
    Ticket written;
  };

  struct Epoch {
    EpochSteps steps;
    /// The tiles to compute.
    std::vector<Box> awake;
  };

  /// Settles the length of the next epoch. It is empty if the observer ends the run here.
  std::optional<Epoch> next_epoch(std::int64_t first_step);
  /// Returns whether the stop test held, in which case the epoch is shortened to end there.
  bool run_epoch(Epoch& epoch, std::int64_t index);
  /// As run_epoch(). If that throws in a run that rewinds epochs, it puts back the first tiles.
  bool run_or_rewind(Epoch& epoch, std::int64_t index);
  /// Waits for the epoch's steps, and lets go of the tiles that were kept to rewind it.
  void commit_to_epoch();
  std::vector<std::vector<TileRef>> present_tiles() const;
  /// Where no kernel sees the whole grid, takes the totals that the epoch's one step needs.
  void hold_meetings(Epoch& epoch, std::int64_t index);
  void sweep(const Epoch& epoch, std::int64_t index, const Sweep::Hooks& hooks);

  void open_streams(std::int64_t steps_done, bool is_last);
  /// Feeds the open streams whose grids the epoch does not write, or else all that are left.
  void feed_streams(bool all);

  RunSetup setup_;
  const RunRequest& run_;
  Tiers& tiers_;
  Peers& peers_;
  Changes& changes_;
  RunGuard& guard_;
  Observation observation_;
  Sweep sweep_;
  StopCheck stop_check_;
  TableExchange table_;
  Workspaces workspaces_;
  Sleep sleep_;
  HaloExchange halos_;
  std::deque<Stream> streams_;
  std::vector<std::vector<TileRef>> rewind_to_;
};

}  // namespace chunkrun
