#include "passes/block_stream.hpp"

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>

#include "passes/regions.hpp"
#include "ranks/packing.hpp"

namespace chunkrun {
namespace {

Shape begin_sink(Ranks& ranks, const GridState& grid, TileSink& sink) {
  const Shape block = sink.begin(grid.tiling.grid(), grid.cell.type, grid.tiling.tile());

  return unpacked<Shape>(ranks.broadcast(packed(block)));
}

}  // namespace

BlockStream::BlockStream(Tiers& tiers, Peers& peers, const GridState& grid, TileSink& sink,
                         std::stop_token stop)
    : tiers_(tiers),
      peers_(peers),
      grid_(grid),
      sink_(sink),
      stop_(std::move(stop)),
      blocks_(grid.tiling.grid(), begin_sink(peers.ranks(), grid, sink)),
      buffer_(tiers.host().block_buffer(blocks_.tile().cells() * grid.cell.bytes())) {}

void BlockStream::add(std::size_t index, const TileRef& tile) {
  held_.emplace(index, Held{tile, tile->box.cells()});
  for (const Piece& part : blocks_.pieces(tile->box)) {
    if ((cells_arrived_[part.tile] += part.in_tile.cells()) < blocks_.box(part.tile).cells())
      continue;
    cells_arrived_.erase(part.tile);
    write(part.tile);
  }
}

void BlockStream::add_all(const std::vector<TileRef>& tiles) {
  std::vector<bool> is_added(tiles.size());
  for (std::size_t block = 0; block < blocks_.size(); ++block) {
    for (const Piece& piece : grid_.tiling.pieces(blocks_.box(block))) {
      if (is_added[piece.tile]) continue;
      is_added[piece.tile] = true;
      if (const TileRef tile = peers_.bring(grid_, piece.tile, tiles[piece.tile], 0))
        add(piece.tile, tile);
    }
  }
}

// It does not throw, since a run may finish its epoch first.
bool BlockStream::is_cancelled() {
  if (!stop_.stop_requested()) return false;
  tiers_.failure().record(std::make_exception_ptr(Cancelled()), Failure::Stops::nothing);
  return true;
}

void BlockStream::write(std::size_t block) {
  is_cancelled();
  tiers_.failure().rethrow(Failure::Stops::work);
  peers_.ranks().check();
  HostTier& host = tiers_.host();
  const Box box = blocks_.box(block);
  for (const Piece& piece : grid_.tiling.pieces(box)) {
    Held& held = held_.at(piece.tile);
    copy_piece_out(tiers_, *held.tile, piece, buffer_->data(), box.cols());
    if ((held.cells_unwritten -= piece.in_tile.cells()) > 0) continue;
    // A copy from file to file then takes no more memory for a larger grid.
    host.drop_if_backed(*held.tile);
    held_.erase(piece.tile);
  }
  host.writer().submit(
      {},
      [this, box] {
        if (is_cancelled()) return nullptr;
        canonicalise_nans(buffer_->data(), grid_.cell.type, box.cells());
        sink_.write(box, buffer_->data());
        return nullptr;
      },
      "write");
  host.count_written(box.cells() * grid_.cell.bytes());
}

}  // namespace chunkrun
