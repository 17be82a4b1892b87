#pragma once

#include <chunkrun/paging/grid.hpp>
#include <chunkrun/paging/manager_options.hpp>

namespace chunkrun {

/// Names one version of a tile, without keeping its cells.
struct TileVersion {
  Box box;
  std::weak_ptr<const void> identity;
  /// The bits of its cells in the grid's type, if it is kept as one value.
  std::optional<std::uint64_t> uniform;

  bool is_same_as(const TileVersion& other) const {
    return !identity.owner_before(other.identity) && !other.identity.owner_before(identity);
  }
};

/// What the other modules may know of a grid.
struct GridFacts {
  /// In row-major order, once earlier calls have taken effect.
  static Pending<std::vector<TileVersion>> versions(const Grid& grid);
  static const ManagerOptions& manager_options(const Grid& grid);
  /// Of one or more grids. Throws UsageError unless they have one manager.
  static std::vector<GridState*> states_of(const std::vector<Grid>& grids);
};

}  // namespace chunkrun
