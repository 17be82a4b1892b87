#pragma once

#include <map>

#include "ranks/tile_post.hpp"

namespace chunkrun {

class Store;

/// What a store keeps for working with other ranks. Each rank has every grid's whole table of
/// tiles, but holds the cells only of its own band and of the tiles that are common to all.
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
  /// As Store::bring().
  TileRef bring(const GridState& grid, std::size_t index, const TileRef& own, int to);

  /// Gives a new grid its serial number, by which rank 0 can name it to the others.
  void enrol(GridState& grid) { grids_[grid.serial = ++grids_made_] = &grid; }
  void withdraw(const GridState& grid) { grids_.erase(grid.serial); }
  /// Throws UsageError if this rank has dropped that grid.
  GridState* grid_for(std::int64_t serial) const;

  /// Keeps a warning for pass_warnings(). Any thread may call it.
  void note_warning(const std::string& message);

  // Every rank calls these three.

  /// Has rank 0 give the others' warnings. No rank returns before all have called.
  void pass_warnings();
  Statistics total(const Statistics& own);
  /// For each of this rank's devices, how often the ranks on its node have listed that hardware.
  std::vector<std::int64_t> count_sharers();

  void mark(Tickets& tickets);

 private:
  Store& store_;
  Ranks& ranks_;
  TileRef elsewhere_ = std::make_shared<Tile>();
  TilePost halo_post_;
  TilePost gather_post_;
  std::map<std::int64_t, GridState*> grids_;
  std::int64_t grids_made_ = 0;
  std::mutex mutex_;
  std::vector<std::string> warnings_;
};

}  // namespace chunkrun
