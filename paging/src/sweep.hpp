#pragma once

#include "block_stream.hpp"
#include "run_operator.hpp"
#include "visitor.hpp"
#include "word_buffer.hpp"

namespace chunkrun {

/// Carries out a plan: for each epoch and window it gathers tiles, runs the steps, and scatters the
/// core into new tile versions. It only submits tasks, and stays a few windows ahead of each
/// device.
class Sweep {
 public:
  /// The plan's memory must be reserved. The sweep must outlive the store's next barrier.
  Sweep(Store& store, const Run& run, const Workload& work, const Plan& plan,
        const std::vector<std::unique_ptr<WindowKernel>>& kernels,
        const std::deque<WordBuffer>& totals);

  /// Sets the summary's steps, and whether the stop test held.
  void run(RunSummary& summary);

 private:
  // A point in the run, and the ticket that tells when a device has reached it.
  struct Milestone {
    Ticket ticket;
    double share_done;
  };

  void run_to_stop(RunSummary& summary);
  std::vector<std::int64_t> checks_in(const Epoch& epoch) const;
  std::optional<std::int64_t> first_that_holds(const Epoch& epoch,
                                               std::span<const std::int64_t> checks);
  void run_epoch(const Epoch& epoch, std::span<const std::int64_t> checks, bool streams);
  void gather(const Window& window, bool is_last_read);
  void scatter(const Window& window, bool streams);
  void follow_devices(std::size_t most);

  Store& store_;
  const Run& run_;
  const Workload& work_;
  const Plan& plan_;
  const StopTest* test_;
  const std::deque<WordBuffer>& totals_;
  std::vector<Visitor> visitors_;
  /// For each of the run's outputs.
  std::deque<BlockStream> streams_;
  std::vector<std::vector<TileRef>> next_tiles_;
  /// For each tile, how many of this epoch's windows have yet to read it.
  std::vector<std::int32_t> readers_left_;
  std::deque<Milestone> milestones_;
  /// For each device, the end of its latest few visits.
  std::vector<std::deque<Ticket>> visits_;
  std::vector<std::uint64_t> words_;
  bool window_is_current_ = false;
  double updates_submitted_ = 0;
};

}  // namespace chunkrun
