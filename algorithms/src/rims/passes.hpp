#pragma once

#include <chunkrun/api/grid_job.hpp>
#include <chunkrun/paging/visit.hpp>

#include "rims/arena.hpp"
#include "rims/rims.hpp"

namespace chunkrun::algorithms {

/// The most memory that an algorithm takes at any one time.
struct Needs {
  /// In one call of a visitor, for each cell of a tile and of two rings round it.
  std::int64_t bytes_per_cell = 0;
  /// In tables over the whole grid, for each slot of its Rims.
  std::int64_t bytes_per_slot = 0;
  /// In other tables, whatever the tile.
  std::int64_t fixed_bytes = 0;
  /// In the manager, for other calls than visits.
  std::int64_t least_for_tiles = 0;
  /// No tile that has more cells with its rings is chosen, unless the host's budget is tight.
  std::int64_t most_tile_cells = INT64_MAX;
};

/// One of an algorithm's visits.
struct Pass {
  std::vector<Grid> reads;
  std::vector<std::size_t> read_once;
  Shape halo;
  std::vector<VisitOutput> writes;
  std::optional<std::vector<std::size_t>> tiles;
  /// The arena's size, for each cell of a Frame.
  std::int64_t work_per_cell = 0;
  /// Its part of the time for a slice, beside the other passes'.
  double weight = 0;
};

/// Makes a job's passes on a manager whose tiles, beside the rims' tables, fit the host's budget.
class Passes {
 public:
  using Visitor = std::function<void(const Frame&, const VisitedTile&, Arena)>;

  /// `weight` is the sum of those of a slice's passes. Throws UsageError if the budget is too
  /// small. Without `wraps`, it takes the job's boundary and refuses any other mode.
  Passes(const GridJob& job, OpenGridJob& open, Needs needs, double weight,
         std::optional<Wraps> wraps = {});

  ChunkManager& manager() { return manager_; }
  const Rims& rims() const { return rims_; }
  Grid input(std::int64_t slice) { return manager_.attach(open_.source(slice)); }
  Grid create(ElementType type) { return manager_.create(rims_.grid(), type); }
  /// Cells of that type which go to the job's outputs of that name, and nowhere else.
  VisitOutput product(const std::string& name, std::int64_t slice, ElementType type) {
    return {create(type), open_.sinks(name, slice), false};
  }
  /// Whether grids of that many bytes a cell can be kept without spilling.
  bool has_room(std::int64_t bytes_per_cell) const;

  /// Returns when the pass is over.
  void make(Pass pass, const Visitor& visitor);

  /// For work that is not a pass.
  void add_progress(double weight);

  GridJobReport commit(std::map<std::string, std::int64_t> counts);

 private:
  const GridJob& job_;
  OpenGridJob& open_;
  Rims rims_;
  std::int64_t table_bytes_;
  ChunkManager manager_;
  double all_weight_;
  double weight_done_ = 0;
};

Wraps wraps_of(const Boundary& sides);

/// uint32 if that can count the grid's cells, and otherwise uint64.
ElementType type_for_counts(Shape grid);

}  // namespace chunkrun::algorithms
