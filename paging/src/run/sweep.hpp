#pragma once

#include "ranks/peers.hpp"
#include "stepping/run_guard.hpp"
#include "stepping/window_stepper.hpp"

namespace chunkrun {

/// Takes the grids through an epoch: for each window it gathers tiles, runs the steps, and scatters
/// the core into new tile versions. It stays a few windows ahead of each device.
class Sweep {
 public:
  struct Hooks {
    /// Given each of this rank's tiles of each written field, as it will be after the epoch.
    std::function<void(std::size_t field, std::size_t index, const TileRef&)> on_tile;
    /// Called when a window's steps have been submitted.
    std::function<void(const WindowStepper&, const Window&)> on_advanced;
    /// Called once every window's steps have been submitted, before the last one's tiles are made.
    std::function<void()> on_all_advanced;
    /// Whether the grids are not needed again, so that tiles can go as soon as they have served.
    bool drops_tiles = false;
  };

  /// `meanwhile` is called between the tasks that it submits or waits for.
  Sweep(const RunSetup& setup, Tiers& tiers, const Peers& peers, RunGuard& guard,
        double least_half_seconds, std::function<void()> meanwhile);

  /// Tiles in no window's core stay as they are, unless they are another rank's.
  void run(const EpochSteps& steps, const std::vector<Window>& windows, const Hooks& hooks);

  /// Takes each window up to the epoch's meeting, and leaves the tiles as they are.
  void read(const EpochSteps& steps, const std::vector<Window>& windows);

  /// Puts back earlier versions of the fields' tiles.
  void rewind(std::vector<std::vector<TileRef>> tiles);

  /// Reports the progress of the devices, waiting until they have no more than `most` tasks left.
  void catch_up(std::size_t most = 0);

 private:
  // A point in the run, and the ticket that tells when a device has reached it.
  struct Milestone {
    Ticket ticket;
    double share_done;
  };

  void start_versions(const std::vector<Window>& windows, bool reads_tiles, const Hooks& hooks);
  /// Which fields' tiles go once their last reader has them.
  enum class Drops { none, written, all };

  void gather(const Window& window, Drops drops);
  /// Waits until the window's device is few enough visits behind.
  void end_visit(const Window& window, Ticket last);
  void scatter(const Window& window, const Hooks& hooks);

  const RunSetup& setup_;
  Tiers& tiers_;
  const Peers& peers_;
  RunGuard& guard_;
  std::function<void()> meanwhile_;
  const std::vector<GridState*>& grids_;
  const Workload& work_;
  std::vector<WindowStepper> steppers_;
  std::vector<std::vector<TileRef>> next_tiles_;
  /// For each tile, how many of this epoch's windows have yet to read it.
  std::vector<std::int32_t> readers_left_;
  std::deque<Milestone> milestones_;
  /// For each device, the end of its latest few visits.
  std::vector<std::deque<Ticket>> visits_;
  bool window_holds_grid_ = false;
  double share_submitted_ = 0;
  double share_reported_ = 0;
};

}  // namespace chunkrun
