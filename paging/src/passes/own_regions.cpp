#include "passes/own_regions.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>

#include "passes/regions.hpp"

namespace chunkrun {
namespace {

// The part of one rank's region that lies in one tile.
struct Errand {
  /// The ranks whose region it is in, and whose band.
  int asker;
  int owner;
  std::size_t tile;
  Box part;
};

// Visits the errands in which this rank is either party, in an order that all ranks share. All work
// with the rank at the same distance at once, so that none waits for a chain of others.
void for_each_errand(Store& store, const Tiling& tiling, const std::vector<Box>& regions,
                     const std::function<void(const Errand&)>& visit) {
  const int rank = store.ranks().rank();
  const int count = store.ranks().count();
  for (int distance = 0; distance < count; ++distance) {
    std::vector<std::vector<Errand>> queues;
    for (const int owner : std::set{rank, (rank + count - distance) % count}) {
      const int asker = (owner + distance) % count;
      const Box shared =
          regions[static_cast<std::size_t>(asker)].clipped(store.peers().cells_of(tiling, owner));
      if (shared.empty()) continue;
      std::vector<Errand>& queue = queues.emplace_back();
      for (const Piece& piece : tiling.pieces(shared))
        queue.push_back({asker, owner, piece.tile, tiling.box(piece.tile).clipped(shared)});
    }
    for (std::size_t turn = 0; !queues.empty(); ++turn) {
      store.check({});
      for (const std::vector<Errand>& queue : queues) visit(queue[turn]);
      std::erase_if(queues, [&](const auto& queue) { return queue.size() == turn + 1; });
    }
  }
}

void require_apart(const std::vector<Box>& regions, std::size_t rank) {
  for (std::size_t other = rank + 1; other < regions.size(); ++other) {
    const Box both = regions[rank].clipped(regions[other]);
    if (both.empty()) continue;
    throw UsageError(
        fmt::format("ranks {} and {} both write rows [{}, {}) of columns [{}, {}). The ranks' "
                    "regions must not overlap.",
                    rank, other, both.top, both.bottom, both.left, both.right));
  }
}

// Notes every tile that any rank writes, and gives up those of other bands. Returns the tiles of
// this band that are written all over, whose old cells need not be read.
std::set<std::size_t> begin_changes(Store& store, GridState& grid,
                                    const std::vector<Box>& regions) {
  std::map<std::size_t, std::int64_t> cells_written;
  for (const Box& region : regions) {
    for (const Piece& piece : grid.tiling.pieces(region))
      cells_written[piece.tile] += piece.in_tile.cells();
  }
  std::set<std::size_t> covered;
  for (const auto& [index, count] : cells_written) {
    store.changes().remember(grid, index);
    if (TileRef elsewhere = store.peers().if_elsewhere(grid.tiling, index)) {
      grid.tiles[index] = std::move(elsewhere);
    } else if (count == grid.tiling.box(index).cells()) {
      covered.insert(index);
    }
  }
  return covered;
}

}  // namespace

void read_own_region(Store& store, const GridState& grid, const Box& region, void* cells) {
  const std::vector<Box> regions = store.peers().boxes_of_all(region);
  const HostArray array{static_cast<std::byte*>(cells), region.cols(), grid.cell.type};
  store.perform([&] {
    for_each_errand(store, grid.tiling, regions, [&](const Errand& errand) {
      if (const TileRef tile = store.peers().bring(grid, errand.tile, grid.tiles[errand.tile],
                                                   errand.part, errand.asker))
        copy_part_out(store.tiers(), *tile, errand.part, region, array);
    });
  });
}

void write_own_region(Store& store, GridState& grid, const Box& region, const void* cells) {
  const int rank = store.ranks().rank();
  const std::vector<Box> regions = store.peers().boxes_of_all(region);
  require_apart(regions, static_cast<std::size_t>(rank));
  std::int64_t cell_count = 0;
  for (const Box& box : regions) cell_count += box.cells();
  if (cell_count < grid.tiling.grid().cells()) require_cells(grid);

  TilePost& post = store.peers().gather_post();
  store.perform([&] {
    std::set<std::size_t> covered = begin_changes(store, grid, regions);
    for_each_errand(store, grid.tiling, regions, [&](const Errand& errand) {
      const auto own_rows = [&] {
        return HostRows::of(cells, region, errand.part, grid.cell.bytes());
      };
      if (errand.owner != rank) {
        post.send(own_rows(), errand.owner);
        return;
      }
      // Later errands must keep what earlier ones have put in the tile.
      const bool keeps_rest = covered.erase(errand.tile) == 0;
      if (errand.asker == rank)
        return patch_tile(store, grid, errand.tile, errand.part, keeps_rest, own_rows());
      const TileRef patch =
          store.peers().receive_part(grid, errand.tile, errand.part, errand.asker);
      patch_tile(store, grid, errand.tile, keeps_rest, patch);
    });
  });
  grid.loss.reset();
}

}  // namespace chunkrun
