#pragma once

#include "passes/block_stream.hpp"
#include "run/halo_exchange.hpp"
#include "run/observation.hpp"
#include "run/stop_check.hpp"
#include "run/sweep.hpp"
#include "run/table_exchange.hpp"
#include "sleep/sleep.hpp"

namespace chunkrun {

/// Carries out a plan, an epoch at a time, with the run's stop test, snapshots and outputs.
class RunLoop {
 public:
  /// The plan's memory must be reserved.
  explicit RunLoop(const Running& running);

  /// Sets the summary's steps, and whether the stop test held.
  void run(RunSummary& summary);

 private:
  struct Stream {
    Stream(const Running& running, const GridState& from, std::shared_ptr<TileSink> to)
        : grid(from),
          sink(std::move(to)),
          blocks(running.store, from, *sink, running.run.options.stop) {}

    const GridState& grid;
    std::shared_ptr<TileSink> sink;
    BlockStream blocks;
    bool is_fed = false;
    Ticket written;
  };

  /// Returns whether the stop test held, in which case `steps` ends there.
  bool run_epoch(EpochSteps& steps, std::int64_t index);
  void open_streams(std::int64_t steps_done, bool is_last);
  /// Feeds the open streams whose grids the epoch does not write, or else all that are left.
  void feed_streams(bool all);

  Running running_;
  const Run& run_;
  Observation observation_;
  Sweep sweep_;
  StopCheck stop_check_;
  TableExchange table_;
  Sleep sleep_;
  HaloExchange halos_;
  std::deque<Stream> streams_;
};

}  // namespace chunkrun
