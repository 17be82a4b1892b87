#pragma once

#include <stop_token>

#include "device_tier.hpp"

namespace chunkrun {

/// The tiers of one manager. It is used by the manager's thread alone, which makes every decision
/// of the caches in program order and leaves the lanes to carry them out.
class Store {
 public:
  explicit Store(ManagerOptions options);
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  /// With every default filled in. `device_memory` is the smallest of the devices' budgets.
  const ManagerOptions& options() const { return options_; }
  HostTier& host() { return *host_; }
  std::deque<DeviceTier>& devices() { return devices_; }
  void warn(const std::string& message) const;

  /// A new version of a tile of `grid`, with no cells yet.
  TileRef make_tile(const GridState& grid, std::size_t index);

  /// Gives a grid new tiles: those of `source`, or if that is null, cells with those bits.
  void populate(GridState& grid, const std::shared_ptr<TileSource>& source, std::uint64_t bits);

  /// A device that holds the tile, or else the one whose even band it is in.
  DeviceTier& device_for(const GridState& grid, std::size_t index);

  void move_to_host(GridState& grid);
  void prefetch(GridState& grid);

  /// Calls `submit_tasks` and waits for its tasks. A failure in either is thrown, and is final.
  void perform(const std::function<void()>& submit_tasks);

  /// Throws the lanes' failure, or Cancelled if a stop was requested.
  void check(const std::stop_token& stop) const;

  Statistics statistics() const;

 private:
  /// Puts a marker on every queue, and waits for those and for the work on the host.
  void barrier();

  ManagerOptions options_;
  Failure failure_;
  std::deque<DeviceTier> devices_;
  std::optional<HostTier> host_;
};

/// Throws UsageError unless the grids all have one shape, and that type.
void require_alike(const std::vector<GridState*>& grids, ElementType type);

/// Throws UsageError unless devices can work on cells of that type.
void require_real(ElementType type);

}  // namespace chunkrun
