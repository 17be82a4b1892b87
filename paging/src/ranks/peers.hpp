#pragma once

#include <set>

#include "ranks/tile_post.hpp"

namespace chunkrun {

/// Where each tile is among the ranks, of which there may be just one. Each rank has every grid's
/// whole table of tiles, but holds the cells only of its own band and of tiles that all can read.
class Peers {
 public:
  Peers(Tiers& tiers, const Timeline& timeline, const ManagerOptions& options);

  Ranks& ranks() { return ranks_; }
  bool is_first() const { return ranks_.rank() == 0; }

  /// The tiles of a rank's band, by their indices, which run from the first to before the second.
  std::pair<std::size_t, std::size_t> band_of(const Tiling& tiling, int rank) const;
  Box cells_of(const Tiling& tiling, int rank) const;
  int owner_of(const Tiling& tiling, std::size_t index) const;
  std::pair<std::size_t, std::size_t> own_tiles(const Tiling& tiling) const {
    return band_of(tiling, ranks_.rank());
  }
  std::span<const TileRef> own_band(const GridState& grid) const {
    const auto [first, end] = own_tiles(grid.tiling);
    return std::span(grid.tiles).subspan(first, end - first);
  }
  /// Stands in the tables for each tile that only another rank has. Reading it throws.
  const TileRef& elsewhere() const { return elsewhere_; }
  /// That, if the tile is in another rank's band. Otherwise null.
  TileRef if_elsewhere(const Tiling& tiling, std::size_t index) const;
  /// Drops the copies of other ranks' tiles.
  void keep_own_tiles(GridState& grid) const;

  /// Edge tiles have lanes of their own, so that they never queue behind an output.
  TilePost& halo_post() { return halo_post_; }
  TilePost& gather_post() { return gather_post_; }
  /// Starts bringing `part` of a tile to rank `to`. That rank and the tile's owner call it, and
  /// others may. `own` is this rank's entry in the table. On that rank it returns a tile whose box
  /// has the part, and on the others null.
  TileRef bring(const GridState& grid, std::size_t index, const TileRef& own, const Box& part,
                int to);
  /// Starts taking what another rank sends by gather_post(), as a tile whose box is `part`.
  TileRef receive_part(const GridState& grid, std::size_t index, const Box& part, int from);

  /// Rank 0 gives a warning at once, and the others keep it for pass_warnings(). Thread-safe.
  void warn(const std::string& message);

  // Every rank calls these five.

  /// Has rank 0 give the others' warnings. No rank returns before all have called.
  void pass_warnings();
  Statistics total_statistics();
  /// For each of this rank's devices, how often the ranks on its node have listed that hardware.
  std::vector<std::int64_t> count_sharers();

  /// The numbers that any rank gives.
  std::set<std::int64_t> pool(const std::vector<std::int64_t>& own);
  /// The box that each rank gives. An empty one becomes the default.
  std::vector<Box> boxes_of_all(const Box& own);

  /// Waits for every task of this rank, here and in its tiers.
  void wait_for_lanes();

 private:
  Tiers& tiers_;
  const ManagerOptions& options_;
  Ranks& ranks_;
  TileRef elsewhere_ = std::make_shared<Tile>();
  TilePost halo_post_;
  TilePost gather_post_;

  std::mutex mutex_;
  std::vector<std::string> warnings_;
};

}  // namespace chunkrun
