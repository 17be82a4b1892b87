#pragma once

#include <map>

#include "tile_post.hpp"

namespace chunkrun {

class Store;

/// What a store keeps for working with other ranks. Each rank has every grid's whole table of tiles,
/// but holds the cells only of its own band and of the tiles that are common to all.
class Peers {
 public:
  Peers(Store& store, Failure& failure, const Timeline& timeline);

  Ranks& ranks() { return ranks_; }
  bool is_first() const { return ranks_.rank() == 0; }

  /// The tiles of a rank's band, by their indices, which run from the first to before the second.
  std::pair<std::size_t, std::size_t> band_of(const Tiling& tiling, int rank) const;
  int owner_of(const Tiling& tiling, std::size_t index) const;
  /// Stands in the tables for each tile that only another rank has. Reading it throws.
  const TileRef& elsewhere() const { return elsewhere_; }
  /// Drops the copies of other ranks' tiles.
  void keep_own_tiles(GridState& grid) const;

  /// Edge tiles have lanes of their own, so that they never queue behind an output.
  TilePost& halo_post() { return halo_post_; }
  /// Starts bringing a tile to rank `to`, and every rank calls it. `own` is this rank's entry in the
  /// table. Returns the tile on that rank, and null on the others.
  TileRef bring(const GridState& grid, std::size_t index, const TileRef& own, int to);

  /// Grids by GridState::serial, so that rank 0 can name them to the others.
  std::map<std::int64_t, GridState*> grids;

  /// Keeps a warning for pass_warnings(). Any thread may call it.
  void note_warning(const std::string& message);
  /// Every rank calls these two.
  void pass_warnings();
  Statistics total(const Statistics& own);

  void mark(Tickets& tickets);

 private:
  Store& store_;
  Ranks& ranks_;
  TileRef elsewhere_ = std::make_shared<Tile>();
  TilePost halo_post_;
  TilePost gather_post_;
  std::mutex mutex_;
  std::vector<std::string> warnings_;
};

/// For each of a rank's devices, how many times the ranks on its node have listed that hardware.
/// Every rank calls it.
std::vector<std::int64_t> count_sharers(Ranks& ranks, const std::vector<DeviceInfo>& devices);

}  // namespace chunkrun
