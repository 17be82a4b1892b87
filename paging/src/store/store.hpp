#pragma once

#include <stop_token>

#include "ranks/peers.hpp"
#include "tiers/device_tier.hpp"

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
  /// Null if this is the only rank.
  Peers* peers() const { return peers_.get(); }
  void warn(const std::string& message) const;
  /// For what every rank knows alike, so that rank 0 alone says it.
  void warn_once_for_all(const std::string& message) const;
  void warn_if_scratch_is_memory();

  /// Throws UsageError on every rank, unless all of them name the same call and arguments.
  void require_same_call(const std::string& name, const std::string& arguments);

  /// What the default tile follows from: the least budgets of any rank, and all ranks' devices.
  struct Means {
    std::int64_t host_budget = 0;
    std::int64_t device_budget = 0;
    std::int64_t device_count = 0;
  };
  /// Any thread may read them.
  const Means& means() const { return means_; }

  /// The indices of the tiles that this rank computes, from the first to before the second.
  std::pair<std::size_t, std::size_t> own_tiles(const Tiling& tiling) const;
  /// What a table holds for a tile that is being replaced, if another rank makes the new version.
  /// Otherwise null.
  TileRef if_elsewhere(const Tiling& tiling, std::size_t index) const;

  /// Starts bringing a tile to rank `to`, and every rank calls it. `own` is this rank's entry in
  /// the table. Returns the tile on that rank, and null on the others.
  TileRef bring(const GridState& grid, std::size_t index, const TileRef& own, int to) {
    return peers_ ? peers_->bring(grid, index, own, to) : own;
  }

  /// Makes one of the manager's calls. If it throws on any rank, it throws on all.
  void call(const std::function<void(Store&)>& work);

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

  /// Throws the lanes' failure or another rank's, or Cancelled if a stop was requested.
  void check(const std::stop_token& stop) const;

  Statistics statistics() const;

 private:
  /// Puts a marker on every queue, and waits for those and for the work on the host.
  void barrier();

  ManagerOptions options_;
  Failure failure_;
  std::deque<DeviceTier> devices_;
  std::optional<HostTier> host_;
  std::unique_ptr<Peers> peers_;
  Means means_;
  bool is_performing_ = false;
};

/// Throws UsageError unless the grids all have one shape, and that type.
void require_alike(const std::vector<GridState*>& grids, ElementType type);

/// Throws UsageError unless devices can work on cells of that type.
void require_real(ElementType type);

}  // namespace chunkrun
