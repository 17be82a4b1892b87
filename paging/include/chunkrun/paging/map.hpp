#pragma once

#include <chunkrun/paging/visit.hpp>

/// Work on grids of different shapes by a device's kernel, a tile at a time.
namespace chunkrun {

struct MapInput {
  Grid grid;
  /// The box of this grid that the kernel needs in order to make that tile of the first output. It
  /// may reach past the grid's edges. By default it is the tile's own box. It is called on the
  /// manager's thread. If each box is one whole tile of this grid, the kernel can read it without a
  /// copy.
  std::function<Box(const Box& tile)> needs;
  Wraps wraps;
  /// The value of cells past an edge that does not wrap.
  double outside = 0;
  /// The kernel's: float32 or float64, which must hold every value of the grid's type. By default
  /// compute_type_for() that. Cells of the same type keep all their bits.
  std::optional<ElementType> type;
  /// Takes the grid as if it were cut to this shape, or padded with `outside`, before it wraps.
  std::optional<Shape> shape;
  /// Lets each tile go after its last use, to save memory and transfers. Unless the map writes the
  /// grid, that is then left as zeros. So may a failure leave it, though not a refusal.
  bool is_consumed = false;
};

/// Part of a grid in a device's buffer, row by row without gaps.
struct MappedCells {
  cl_mem buffer = nullptr;
  std::int64_t offset = 0;  ///< In cells.
  Box box;                  ///< In its grid's coordinates.
};

struct MapLaunch {
  /// An index into the manager's devices.
  std::size_t device = 0;
  /// For each input, the box that it needs. The kernel must not change them.
  std::vector<MappedCells> reads;
  /// For each output, its tile. The kernel must set every cell.
  std::vector<MappedCells> writes;
  /// It starts with the TileMap::word_count 64-bit words, to which the kernel may add.
  cl_mem work = nullptr;
  /// Where TileMap::work_bytes start in it: a multiple of 256. They have no particular contents.
  std::int64_t work_offset = 0;
};

/// Enqueues the commands that make one tile of each output. Each device's is called by one thread.
using MapKernel = std::function<void(cl_command_queue, const MapLaunch&)>;

/// The grids are of one manager. One may be both read and written, and is then read as it was.
struct TileMap {
  std::vector<MapInput> reads;
  /// Grids of float32 or float64, with equally many tiles down and across. For grids of different
  /// shapes, ChunkManager::create_tiled() makes that so.
  std::vector<VisitOutput> writes;
  /// Called once for each device. The kernel is kept until its commands are complete.
  std::function<MapKernel(Context&)> compile;
  /// Device memory for the kernel's own use, within the budget.
  std::int64_t work_bytes = 0;
  /// Totals, which start at 0 and are added up modulo 2^64. Unlike sums of reals, they do not
  /// depend on the tiles or the devices.
  std::int64_t word_count = 0;
  /// A request to stop fails the map with Cancelled.
  std::stop_token stop;
  /// Called on the manager's thread with the share of the tiles that has been started.
  std::function<void(double)> on_progress;
};

/// Queues the map on the grids' manager, and gives its totals. If it fails, the written grids are
/// left as they were. It is refused on several ranks, and with BudgetError unless each device can
/// hold the work, every input's box, one tile of any input and a tile of each output.
Pending<std::vector<std::uint64_t>> map_tiles(TileMap map);

}  // namespace chunkrun
