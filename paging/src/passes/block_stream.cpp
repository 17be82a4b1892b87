#include "passes/block_stream.hpp"

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>

#include "passes/regions.hpp"
#include "ranks/packing.hpp"

namespace chunkrun {
namespace {

class NoSink final : public TileSink {
 public:
  Shape begin(Shape /*grid*/, ElementType /*type*/, Shape tile) override { return tile; }
  void write(const Box& /*block*/, const void* /*cells*/) override {
    throw std::logic_error("a block was written on a rank that has no sink");
  }
};

Shape begin_sink(Store& store, const GridState& grid, TileSink& sink) {
  const Shape block = sink.begin(grid.tiling.grid(), grid.type, grid.tiling.tile());
  if (store.peers() == nullptr) return block;
  return unpacked<Shape>(store.peers()->ranks().broadcast(packed(block)));
}

}  // namespace

std::shared_ptr<TileSink> no_sink() {
  return std::make_shared<NoSink>();
}

BlockStream::BlockStream(Store& store, const GridState& grid, TileSink& sink, std::stop_token stop)
    : store_(store),
      grid_(grid),
      sink_(sink),
      stop_(std::move(stop)),
      blocks_(grid.tiling.grid(), begin_sink(store, grid, sink)),
      buffer_(store.host().block_buffer(blocks_.tile().cells() * size_of(grid.type))) {}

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
      if (const TileRef tile = store_.bring(grid_, piece.tile, tiles[piece.tile], 0))
        add(piece.tile, tile);
    }
  }
}

void BlockStream::write(std::size_t block) {
  store_.check(stop_);
  HostTier& host = store_.host();
  const Box box = blocks_.box(block);
  for (const Piece& piece : grid_.tiling.pieces(box)) {
    Held& held = held_.at(piece.tile);
    copy_piece_out(host, *held.tile, piece, buffer_->data(), box.cols());
    if ((held.cells_unwritten -= piece.in_tile.cells()) > 0) continue;
    // A copy from file to file then takes no more memory for a larger grid.
    host.drop_if_backed(*held.tile);
    held_.erase(piece.tile);
  }
  host.writer().submit(
      {},
      [this, box] {
        if (stop_.stop_requested()) throw Cancelled();
        canonicalise_nans(buffer_->data(), grid_.type, box.cells());
        sink_.write(box, buffer_->data());
        return nullptr;
      },
      "write");
  host.count_written(box.cells() * size_of(grid_.type));
}

}  // namespace chunkrun
