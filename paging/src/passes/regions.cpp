#include "passes/regions.hpp"

#include <cstring>

namespace chunkrun {
namespace {

// Lengths are in bytes.
void copy_rows(const std::byte* from, std::int64_t from_pitch, std::byte* to, std::int64_t to_pitch,
               std::int64_t rows, std::int64_t length) {
  for (std::int64_t row = 0; row < rows; ++row)
    std::memcpy(to + row * to_pitch, from + row * from_pitch, static_cast<std::size_t>(length));
}

// Starts copying a piece of `tile` to `to`, after `after`.
Ticket copy_from_tile(Tiers& tiers, Tile& tile, const Box& piece, std::byte* to,
                      std::int64_t to_cols, Tickets after) {
  HostTier& host = tiers.host();
  const std::int64_t cell = tile.cell_bytes;
  if (host.is_uniform(tile)) {
    return host.writer().submit(std::move(after), [=, bits = *tile.uniform] {
      for (std::int64_t col = 0; col < piece.cols(); ++col)
        std::memcpy(to + col * cell, &bits, static_cast<std::size_t>(cell));
      copy_rows(to, 0, to + to_cols * cell, to_cols * cell, piece.rows() - 1, piece.cols() * cell);
      return nullptr;
    });
  }
  const HostTier::Pin pin = tiers.on_host(tile);
  after.add(pin.block().writer);
  const Ticket ticket = host.writer().submit(
      std::move(after),
      [=, from = pin.block().place.host(), from_cols = tile.box.cols()] {
        copy_rows(from + piece.offset(from_cols) * cell, from_cols * cell, to, to_cols * cell,
                  piece.rows(), piece.cols() * cell);
        return nullptr;
      },
      "copy out");
  pin.block().note_read(ticket);
  return ticket;
}

}  // namespace

void copy_piece_out(Tiers& tiers, Tile& tile, const Piece& piece, std::byte* region,
                    std::int64_t region_cols) {
  copy_from_tile(tiers, tile, piece.in_tile,
                 region + piece.in_region.offset(region_cols) * tile.cell_bytes, region_cols, {});
}

void read_region(Store& store, const GridState& grid, const Box& region, void* cells) {
  store.perform([&] {
    for (const Piece& piece : grid.tiling.pieces(region)) {
      for (int rank = 0; rank < store.ranks().count(); ++rank) {
        if (const TileRef tile =
                store.peers().bring(grid, piece.tile, grid.tiles[piece.tile], rank))
          copy_piece_out(store.tiers(), *tile, piece, static_cast<std::byte*>(cells),
                         region.cols());
      }
    }
  });
}

void write_region(Store& store, GridState& grid, const Box& region, const void* cells) {
  HostTier& host = store.host();
  const std::int64_t cell = grid.cell.bytes();
  store.perform([&] {
    for (const Piece& piece : grid.tiling.pieces(region)) {
      store.changes().remember(grid, piece.tile);
      if (TileRef elsewhere = store.peers().if_elsewhere(grid.tiling, piece.tile)) {
        grid.tiles[piece.tile] = std::move(elsewhere);
        continue;
      }
      const TileRef tile = store.tiers().make_tile(grid, piece.tile);
      const HostTier::Pin pin = host.place(*tile);
      const Box whole = Box::of(tile->box.shape());
      std::byte* to = pin.block().place.host();
      if (piece.in_tile != whole)
        copy_from_tile(store.tiers(), *grid.tiles[piece.tile], whole, to, whole.cols(),
                       pin.block().users);
      pin.block().note_write(host.writer().submit(pin.block().users, [=] {
        copy_rows(
            static_cast<const std::byte*>(cells) + piece.in_region.offset(region.cols()) * cell,
            region.cols() * cell, to + piece.in_tile.offset(whole.cols()) * cell,
            whole.cols() * cell, piece.in_tile.rows(), piece.in_tile.cols() * cell);
        return nullptr;
      }));
      grid.tiles[piece.tile] = tile;
    }
  });
}

}  // namespace chunkrun
