#include "passes/block_stream.hpp"

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>

#include "passes/regions.hpp"

namespace chunkrun {
namespace {

// So few blocks are written by one thread.
constexpr std::size_t few_blocks = 4;

}  // namespace

BlockStream::BlockStream(Tiers& tiers, Peers& peers, const GridState& grid,
                         const SinkMaker& make_sink, std::stop_token stop)
    : tiers_(tiers),
      peers_(peers),
      grid_(grid),
      stop_(std::move(stop)),
      shares_(peers.ranks(), grid.tiling, grid.cell, make_sink),
      own_share_(shares_.share_of(peers.ranks().rank())),
      block_bytes_(blocks_.tile().cells() * grid.cell.bytes()),
      buffers_(1 + (shares_.sink() != nullptr && shares_.sink()->writes_in_parallel() &&
                            blocks_.size() > few_blocks
                        ? tiers.host().parallel_writer_count(block_bytes_)
                        : 0)) {}

HostArray BlockStream::buffer_for(std::size_t index, const Box& block) {
  if (!buffers_[index]) buffers_[index] = tiers_.host().block_buffer(index, block_bytes_);
  return {buffers_[index]->data(), block.cols(), grid_.cell.type};
}

void BlockStream::add(std::size_t index, const TileRef& tile) {
  const Box wanted = tile->box.clipped(own_share_);
  held_.emplace(index, Held{tile, wanted.cells()});
  for (const Piece& part : blocks_.pieces(wanted)) {
    if ((cells_arrived_[part.tile] += part.in_tile.cells()) < blocks_.box(part.tile).cells())
      continue;
    cells_arrived_.erase(part.tile);
    write(part.tile);
  }
}

// The ranks take a block each in turn, which gives their transfers one common order.
void BlockStream::add_all(const std::vector<TileRef>& tiles) {
  const Ranks& ranks = peers_.ranks();
  const Box band = peers_.cells_of(grid_.tiling, ranks.rank());
  std::vector<Taker> takers;
  std::size_t most_rows = 0;
  for (int rank = 0; rank < ranks.count(); ++rank) {
    const Box share = shares_.share_of(rank);
    if (rank != ranks.rank() && share.clipped(band).empty()) continue;
    takers.push_back({rank, share, shares_.block_rows_of(rank), std::vector<bool>(tiles.size())});
    most_rows = std::max(most_rows, takers.back().block_rows.size());
  }
  for (std::size_t turn = 0; turn < most_rows; ++turn) {
    for (std::int64_t col = 0; col < blocks_.counts().cols; ++col) {
      for (Taker& taker : takers) {
        if (turn >= taker.block_rows.size()) continue;
        const std::int64_t row = taker.block_rows[turn];
        supply(taker, blocks_.cells_of({row, col, row + 1, col + 1}), tiles);
      }
    }
  }
}

void BlockStream::supply(Taker& taker, const Box& block, const std::vector<TileRef>& tiles) {
  for (const Piece& piece : grid_.tiling.pieces(block)) {
    if (taker.has_tile[piece.tile]) continue;
    taker.has_tile[piece.tile] = true;
    const Box part = grid_.tiling.box(piece.tile).clipped(taker.share);
    if (const TileRef tile = peers_.bring(grid_, piece.tile, tiles[piece.tile], part, taker.rank))
      add(piece.tile, tile);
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
    canonicalise_nans(cells, grid_.cell.type, box.cells() * grid_.cell.depth);
    shares_.sink()->write(box, cells);
    return nullptr;
  };
  for (const Piece& piece : pieces) {
    Held& held = held_.at(piece.tile);
    const Box part = held.tile->box.clipped(box);
    if (is_parallel) {
      Tickets after;
      after.add(first_written_);
      copy_out(tiers_, host.parallel_writer(lane), *held.tile, part.relative_to(held.tile->box),
               buffer, after, deliver);
    } else {
      copy_part_out(tiers_, *held.tile, part, box, buffer);
    }
    if ((held.cells_unwritten -= part.cells()) > 0) continue;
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
