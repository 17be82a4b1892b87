#pragma once

#include "plan/awake_tiles.hpp"
#include "sleep/change_finder.hpp"
#include "tiers/host_tier.hpp"

namespace chunkrun {

/// Decides which tiles each epoch can skip.
///
/// A cell whose surroundings did not change in the last step cannot change in the next. To know
/// that, an epoch must end with a launch of one step, which has a cost. So that is asked for only
/// after a hint, such as a fused launch that left many tiles as they were.
class Sleep {
 public:
  Sleep(const RunSetup& setup, HostTier& host, RunGuard& guard);

  /// May shorten the epoch, and ask for a last launch of one step. Returns the tiles to compute.
  std::vector<Box> begin(EpochSteps& steps);
  /// To be called for each of that epoch's windows, after its steps.
  void examine(const WindowStepper& stepper, const Window& window);
  /// Learns from the epoch, which may mean waiting for it. `catch_up` is called to do so.
  void end(const EpochSteps& steps, const std::function<void()>& catch_up);

 private:
  void look_at_start();
  std::vector<Box> with_taps(std::vector<Box> changes) const;
  bool is_promising(const std::vector<Box>& changes) const;
  void keep_backed_tiles();
  void restore_unchanged(const std::vector<std::pair<std::size_t, Box>>& changes);

  const RunSetup& setup_;
  HostTier& host_;
  RunGuard& guard_;
  const Workload& work_;
  ChangeFinder finder_;
  bool is_enabled_;
  /// Whether epochs may be shorter than planned.
  bool may_shorten_ = false;
  /// Round every cell that changed in the last step, or that a tap touches, if that is known.
  std::optional<std::vector<Box>> changes_;
  bool has_hint_ = false;
  bool is_examining_ = false;
  bool saw_last_step_ = false;
  std::int64_t next_look_;
  /// During an epoch of one step, the old versions that take no memory.
  std::vector<std::vector<TileRef>> backed_tiles_;
};

}  // namespace chunkrun
