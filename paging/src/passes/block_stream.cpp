#include "passes/block_stream.hpp"

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>

#include "passes/regions.hpp"
#include "ranks/packing.hpp"

namespace chunkrun {
namespace {

// These are not worth more threads.
constexpr std::size_t few_blocks = 4;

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
      block_bytes_(blocks_.tile().cells() * grid.cell.bytes()),
      buffers_(1 + (sink.writes_in_parallel() && blocks_.size() > few_blocks
                        ? tiers.host().parallel_writer_count(block_bytes_)
                        : 0)) {}

HostArray BlockStream::buffer_for(std::size_t index, const Box& block) {
  if (!buffers_[index]) buffers_[index] = tiers_.host().block_buffer(index, block_bytes_);
  return {buffers_[index]->data(), block.cols(), grid_.cell.type};
}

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
  const std::vector<Piece> pieces = grid_.tiling.pieces(box);
  // A block of many tiles could not have them all in memory at once.
  const bool is_parallel =
      buffers_.size() > 1 && pieces.size() == 1 && first_written_.lane != nullptr;
  const std::size_t lane = is_parallel ? parallel_writes_++ % (buffers_.size() - 1) : 0;
  const HostArray buffer = buffer_for(is_parallel ? lane + 1 : 0, box);
  const auto deliver = [this, box, cells = buffer.first] {
    if (is_cancelled()) return nullptr;
    canonicalise_nans(cells, grid_.cell.type, box.cells());
    sink_.write(box, cells);
    return nullptr;
  };
  for (const Piece& piece : pieces) {
    Held& held = held_.at(piece.tile);
    if (is_parallel) {
      Tickets after;
      after.add(first_written_);
      copy_out(tiers_, host.parallel_writer(lane), *held.tile, piece.in_tile, buffer, after,
               deliver);
    } else {
      copy_piece_out(tiers_, *held.tile, piece, buffer);
    }
    if ((held.cells_unwritten -= piece.in_tile.cells()) > 0) continue;
    // A copy from file to file then takes no more memory for a larger grid.
    host.drop_if_backed(*held.tile);
    held_.erase(piece.tile);
  }
  if (!is_parallel) {
    const Ticket written = host.writer().submit({}, deliver, "write");
    if (first_written_.lane == nullptr) first_written_ = written;
  }
  host.count_written(box.cells() * grid_.cell.bytes());
}

}  // namespace chunkrun
