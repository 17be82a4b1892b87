#pragma once

#include <chunkrun/paging/chunk_manager.hpp>

#include "device_tier.hpp"
#include "piece_copier.hpp"

namespace chunkrun {

/// The tiers of one manager. It is used by the manager's thread alone, which makes every decision
/// of the cache in program order and leaves the lanes to carry them out.
class Store {
 public:
  Store(Context& context, std::int64_t budget, Transfer transfer);
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  Context& context() { return context_; }
  HostTier& host() { return host_; }
  DeviceTier& device() { return device_; }
  Transfer transfer() const { return link_.transfer(); }
  PieceCopier& copier();

  /// A new version of a tile of `grid`, with no cells yet.
  TileRef make_tile(const GridState& grid, std::size_t index);

  /// Gives a new grid its tiles: those of `source`, or zeros if that is null.
  void populate(GridState& grid, const std::shared_ptr<TileSource>& source);

  void write(GridState& grid, TileSink& sink, const std::stop_token& stop);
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
  void write_blocks(GridState& grid, const Tiling& blocks, TileSink& sink,
                    const std::stop_token& stop);

  Failure failure_;
  Context& context_;
  Link link_;
  HostTier host_;
  DeviceTier device_;
  std::optional<PieceCopier> copier_;
  std::int64_t bytes_written_ = 0;
};

}  // namespace chunkrun
