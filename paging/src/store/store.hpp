#pragma once

#include <map>
#include <stop_token>

#include "ranks/peers.hpp"
#include "store/changes.hpp"

namespace chunkrun {

/// One manager's grids, tiers and ranks, and the rules by which a call on them ends. It is used by
/// the manager's thread alone, which makes every decision of the caches in program order and leaves
/// the lanes to carry them out.
class Store {
 public:
  explicit Store(ManagerOptions options);
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  /// With every default filled in. `device_memory` is the smallest of the devices' budgets.
  const ManagerOptions& options() const { return options_; }
  Tiers& tiers() { return tiers_; }
  HostTier& host() { return tiers_.host(); }
  std::deque<DeviceTier>& devices() { return tiers_.devices(); }
  Peers& peers() { return peers_; }
  Ranks& ranks() { return peers_.ranks(); }
  Changes& changes() { return changes_; }

  /// For what every rank knows alike, so that rank 0 alone says it.
  void warn_once_for_all(const std::string& message);
  void warn_if_scratch_is_memory();

  /// What the default tile follows from: the least budgets of any rank, and all ranks' devices.
  struct Means {
    std::int64_t host_budget = 0;
    std::int64_t device_budget = 0;
    std::int64_t device_count = 0;
  };
  /// Any thread may read them.
  const Means& means() const { return means_; }

  /// Gives a new grid its serial number, by which ranks name it to one another.
  void enrol(GridState& grid) { grids_[grid.serial = ++grids_made_] = &grid; }
  void withdraw(const GridState& grid) { grids_.erase(grid.serial); }
  /// Throws UsageError if this rank has dropped that grid.
  GridState* grid_for(std::int64_t serial) const;
  /// A device that holds the tile, or else the one whose even band it is in.
  DeviceTier& device_for(const GridState& grid, std::size_t index);

  /// Makes one of the manager's calls. If it throws on any rank, it throws on all, and then every
  /// grid is either at a whole version or marked as lost.
  void call(const std::function<void(Store&)>& work);
  /// Calls `submit_tasks`, waits for its tasks, and throws the first failure of either.
  void perform(const std::function<void()>& submit_tasks);
  /// Within perform(), throws the lanes' failure or another rank's, or Cancelled on a request.
  void check(const std::stop_token& stop);

  /// The kernels and plan that the latest run has left for the next.
  std::shared_ptr<void> last_run;

 private:
  bool is_whole(const GridState& grid) const;
  std::optional<std::int64_t> recover(const std::string& cause);

  ManagerOptions options_;
  Timeline timeline_;
  Failure failure_;
  Tiers tiers_;
  Peers peers_;
  Means means_;
  std::map<std::int64_t, GridState*> grids_;
  std::int64_t grids_made_ = 0;
  Changes changes_;
};

/// Throws UsageError if an earlier failure has lost the grid's cells.
void require_cells(const GridState& grid);

/// Throws UsageError unless the grids all have one shape.
void require_one_shape(const std::vector<GridState*>& grids);

/// Throws UsageError unless the grids all have one shape, and that type.
void require_alike(const std::vector<GridState*>& grids, ElementType type);

/// Throws UsageError unless devices can work on cells of that type.
void require_real(ElementType type);

}  // namespace chunkrun
