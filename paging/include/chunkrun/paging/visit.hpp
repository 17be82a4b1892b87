#pragma once

#include <chunkrun/paging/grid.hpp>

/// Work on grids by a function on the host's cores, a tile at a time.
namespace chunkrun {

/// A copy of part of a grid, row by row without gaps. A visitor may change it.
struct VisitedCells {
  void* first = nullptr;
  ElementType type = ElementType::float32;
  std::int64_t count = 0;

  /// Throws UsageError unless the cells are of that type.
  template <CellNumber Number>
  std::span<Number> as() const {
    require(element_type_of<Number>());
    return {static_cast<Number*>(first), static_cast<std::size_t>(count)};
  }

 private:
  void require(ElementType asked) const;
};

struct VisitedTile {
  /// Tiles are numbered row by row.
  std::size_t index = 0;
  Box box;
  /// For each grid that is read, `box` with the halo. Past an edge that does not wrap,
  /// reals are NaN and integers are 0.
  std::vector<VisitedCells> reads;
  /// For each grid that is written, room for `box`. The visitor must set every cell.
  std::vector<VisitedCells> writes;
  /// TileVisit::work_bytes, aligned for any number, and with no particular contents.
  std::span<std::byte> work;
};

struct VisitOutput {
  Grid grid;
  /// Each takes the new tiles as they are made.
  std::vector<std::shared_ptr<TileSink>> sinks;
  /// If not, the grid stays as it was, and the new tiles take no memory once the sinks have them.
  bool is_kept = true;
};

/// The axes along which a grid repeats.
struct Wraps {
  bool rows = false;  ///< The last row is above the first.
  bool cols = false;
};

/// The grids are of one manager and one shape, and of any types. One may be both read and written,
/// and every halo then has its old cells.
struct TileVisit {
  std::vector<Grid> reads;
  /// Indices into `reads`, of grids that will not be read again soon. After its own visit, a tile
  /// of theirs leaves host memory if it can be read again from elsewhere.
  std::vector<std::size_t> read_once;
  Shape halo;
  Wraps wraps;
  std::vector<VisitOutput> writes;
  /// Distinct tiles, in the order in which to start them. By default all, which sinks need.
  std::optional<std::vector<std::size_t>> tiles;
  /// Memory for each call of the visitor, within the host's budget.
  std::int64_t work_bytes = 0;
  /// Called on many threads at once. It must not call the manager, or own one of its grids.
  std::function<void(const VisitedTile&)> visitor;
  /// A request to stop fails the visit with Cancelled.
  std::stop_token stop;
  /// Called on the manager's thread with the share of the tiles that has been started.
  std::function<void(double)> on_progress;
};

/// The least host budget for a visit in which one call's cells and work take that many bytes. Each
/// further multiple of it allows one more thread at least.
constexpr std::int64_t least_visit_budget(std::int64_t call_bytes) {
  constexpr std::int64_t for_alignment = 1024;
  return 4 * (call_bytes + for_alignment);
}

/// Queues the visit on the grids' manager. If it fails, or the visitor throws, the written grids
/// are left as they were. It is refused on several ranks.
Pending<> visit_tiles(TileVisit visit);

}  // namespace chunkrun
