#pragma once

#include "multigrid/direct.hpp"
#include "multigrid/quad_maps.hpp"

namespace chunkrun::algorithms {

/// The finest level's operator: each quad's codes, and its weights.
inline constexpr Layout finest_layout{2, 1, kept_margin};

/// Levels are made until one has no more cells than this. It depends on the grid alone.
std::int64_t coarsest_cells(Shape grid);

/// Every level's operator, and the V-cycle on all but the finest.
class Hierarchy {
 public:
  /// Consumes `codes`, which describe the finest level.
  Hierarchy(const QuadMaps& maps, Quads finest, const Grid& codes);

  const Grid& finest() const { return finest_; }

  /// Consumes a residual that has a cell for each of the finest quads, and gives their correction.
  /// That may have one more row and column.
  Grid cycle(const Grid& residual);

 private:
  struct Level {
    Quads quads;
    /// Quads by which it is rotated against the level above, so that the short cells that mend a
    /// seam do not come to lie in one place on every level.
    Shape turn;
    Layout layout;
    Grid matrix;
    /// What the way down leaves for the way up, what it passes on, and what the way up gives.
    Grid smoothed;
    Grid residual;
    Grid correction;
  };

  /// Fills in `matrix`, and gives the next level's operator.
  Grid coarsen(Quads quads, QuadMap::Input input, const QuadMap::Output& matrix) const;
  Grid with_mended_seam(const Grid& plain, Quads& cells, bool is_down) const;
  void descend(const Level& level, const Grid& rhs) const;
  void ascend(const Level& level, const Grid& rhs, const Grid& correction) const;

  const QuadMaps& maps_;
  Grid finest_;
  std::vector<Level> levels_;
  std::optional<DirectSolver> direct_;
};

}  // namespace chunkrun::algorithms
