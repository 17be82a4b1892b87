#pragma once

#include <set>

#include "tiers/tiers.hpp"

namespace chunkrun {

/// The tiles that the current call replaces, so that a failure can put them back. It keeps no cells
/// alive: an old version returns only if it is uniform, has a source, or is still in use elsewhere.
class Changes {
 public:
  /// To be called before a tile is replaced or dropped.
  void remember(GridState& grid, std::size_t index) {
    const TileRef& tile = grid.tiles[index];
    grids_.insert(&grid);
    replaced_.push_back({&grid, index, tile, tile->type, tile->source, tile->uniform});
  }

  /// Remembers all the tiles of a run's grids, which are at `first_step`.
  void begin_run(const std::vector<GridState*>& grids, std::int64_t first_step) {
    for (GridState* grid : grids) {
      for (std::size_t index = 0; index < grid->tiles.size(); ++index) remember(*grid, index);
    }
    step = first_step_ = first_step;
  }

  /// Puts back each old version, or null if that has gone.
  void undo(Tiers& tiers) {
    for (const Replaced& old : replaced_) {
      TileRef& tile = old.grid->tiles[old.index] = old.tile.lock();
      if (tile || !(old.source || old.uniform)) continue;
      tile = tiers.make_tile(*old.grid, old.index, old.type);
      tile->source = old.source;
      tile->uniform = old.uniform;
    }
    step = first_step_;
  }

  const std::set<GridState*>& grids() const { return grids_; }

  /// In a run, the step of the tiles that are now in its grids' tables.
  std::optional<std::int64_t> step;

 private:
  struct Replaced {
    GridState* grid;
    std::size_t index;
    std::weak_ptr<Tile> tile;
    ElementType type;
    std::shared_ptr<TileSource> source;
    std::optional<std::uint64_t> uniform;
  };

  std::set<GridState*> grids_;
  std::vector<Replaced> replaced_;
  std::optional<std::int64_t> first_step_;
};

}  // namespace chunkrun
