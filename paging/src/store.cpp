#include "store.hpp"

#include <chunkrun/core/error.hpp>
#include <cstring>

namespace chunkrun {
namespace {

// Copies a piece of a tile, whose cells are at `from` unless it is uniform, into a sink's block.
struct BlockFiller {
  Place from;
  std::optional<std::uint64_t> uniform;
  std::int64_t tile_cols;
  std::int64_t block_cols;
  std::int64_t cell_bytes;
  Piece piece;

  void operator()(std::byte* block) const {
    for (std::int64_t row = 0; row < piece.in_tile.rows(); ++row) {
      std::byte* to = block + (piece.in_region.offset(block_cols) + row * block_cols) * cell_bytes;
      if (uniform) {
        for (std::int64_t col = 0; col < piece.in_tile.cols(); ++col) {
          std::memcpy(to + col * cell_bytes, &*uniform, static_cast<std::size_t>(cell_bytes));
        }
      } else {
        std::memcpy(to,
                    from.host() + (piece.in_tile.offset(tile_cols) + row * tile_cols) * cell_bytes,
                    static_cast<std::size_t>(piece.in_tile.cols() * cell_bytes));
      }
    }
  }
};

}  // namespace

Store::Store(Context& context, std::int64_t budget, Transfer transfer)
    : context_(context),
      link_(context_, transfer, budget),
      host_(failure_, link_, context.device().max_buffer_bytes),
      device_(failure_, context_, link_, host_, budget) {}

// Lanes wait on one another, so none may go while another has work.
Store::~Store() {
  barrier();
}

PieceCopier& Store::copier() {
  if (!copier_) copier_.emplace(context_);
  return *copier_;
}

TileRef Store::make_tile(const GridState& grid, std::size_t index) {
  auto tile = std::make_unique<Tile>(Tile{.box = grid.tiling.box(index),
                                          .cell_bytes = size_of(grid.type),
                                          .slot_bytes = slot_bytes(grid.tiling, grid.type)});
  return {tile.release(), [this](Tile* dropped) {
            const std::unique_ptr<Tile> owned(dropped);
            device_.forget(*owned);
          }};
}

void Store::populate(GridState& grid, const std::shared_ptr<TileSource>& source) {
  for (std::size_t index = 0; index < grid.tiling.size(); ++index) {
    Tile& tile = *grid.tiles.emplace_back(make_tile(grid, index));
    tile.source = source;
    if (!source) tile.uniform = 0;
  }
}

void Store::write(GridState& grid, TileSink& sink, const std::stop_token& stop) {
  const Tiling blocks(grid.tiling.grid(), sink.begin(grid.tiling.grid(), grid.type));
  perform([&] { write_blocks(grid, blocks, sink, stop); });
}

void Store::write_blocks(GridState& grid, const Tiling& blocks, TileSink& sink,
                         const std::stop_token& stop) {
  const auto buffer = std::make_shared<HostMapping>(blocks.tile().cells() * size_of(grid.type));
  Lane& writer = host_.writer();
  // All downloads start at once, and the writer follows them.
  for (const TileRef& tile : grid.tiles) {
    host_.load(*tile);
    device_.copy_to_host(*tile);
  }
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    check(stop);
    const Box box = blocks.box(index);
    for (const Piece& piece : grid.tiling.pieces(box)) {
      const Tile& tile = *grid.tiles[piece.tile];
      const BlockFiller fill{tile.host ? tile.host->place : Place{},
                             tile.uniform,
                             tile.box.cols(),
                             box.cols(),
                             tile.cell_bytes,
                             piece};
      Tickets after;
      if (tile.host) after.add(tile.host->writer);
      const Ticket ticket = writer.submit(std::move(after), [fill, buffer] {
        fill(buffer->data());
        return nullptr;
      });
      if (tile.host) tile.host->note_read(ticket);
    }
    writer.submit({}, [&sink, buffer, box, type = grid.type, stop] {
      if (stop.stop_requested()) throw Cancelled();
      canonicalise_nans(buffer->data(), type, box.cells());
      sink.write(box, buffer->data());
      return nullptr;
    });
    bytes_written_ += box.cells() * size_of(grid.type);
  }
}

void Store::move_to_host(GridState& grid) {
  perform([&] {
    for (const TileRef& tile : grid.tiles) {
      host_.load(*tile);
      device_.release(*tile);
    }
  });
}

void Store::prefetch(GridState& grid) {
  const std::int64_t slot = slot_bytes(grid.tiling, grid.type);
  device_.reserve_slots(slot, std::ssize(grid.tiles));
  perform([&] {
    for (const TileRef& tile : grid.tiles) {
      if (!tile->uniform && !device_.holds(*tile) && device_.has_free_slot(slot))
        device_.fetch(*tile);
    }
  });
}

void Store::perform(const std::function<void()>& submit_tasks) {
  try {
    submit_tasks();
  } catch (...) {
    failure_.record(std::current_exception());
  }
  barrier();
  failure_.rethrow();
}

void Store::barrier() {
  Tickets markers;
  device_.mark(markers);
  host_.mark(markers);
  markers.wait();
}

void Store::check(const std::stop_token& stop) const {
  failure_.rethrow();
  if (stop.stop_requested()) throw Cancelled();
}

Statistics Store::statistics() const {
  return {.host_peak_bytes = host_.peak_bytes(),
          .bytes_read = host_.bytes_read(),
          .bytes_written = bytes_written_,
          .devices = {device_.statistics()}};
}

}  // namespace chunkrun
