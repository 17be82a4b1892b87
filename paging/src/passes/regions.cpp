#include "passes/regions.hpp"

#include <fmt/format.h>

#include <cstring>

namespace chunkrun {
namespace {

// Lengths are in bytes.
void copy_rows(const std::byte* from, std::int64_t from_pitch, std::byte* to, std::int64_t to_pitch,
               std::int64_t rows, std::int64_t length) {
  for (std::int64_t row = 0; row < rows; ++row)
    std::memcpy(to + row * to_pitch, from + row * from_pitch, static_cast<std::size_t>(length));
}

}  // namespace

Ticket copy_out(Tiers& tiers, Lane& lane, Tile& tile, const Box& piece, const HostArray& to,
                Tickets after, const std::function<void()>& then) {
  const char* label = then ? "write" : "copy out";
  const std::int64_t cell = size_of(to.type);
  if (tiers.host().is_uniform(tile)) {
    return lane.submit(
        std::move(after),
        [=, bits = tile.uniform_as(to.type)] {
          for (std::int64_t col = 0; col < piece.cols(); ++col)
            std::memcpy(to.first + col * cell, &bits, static_cast<std::size_t>(cell));
          copy_rows(to.first, 0, to.first + to.cols * cell, to.cols * cell, piece.rows() - 1,
                    piece.cols() * cell);
          if (then) then();
          return nullptr;
        },
        label);
  }
  const HostTier::Pin pin = tiers.on_host(tile);
  after.add(pin.block().writer);
  const std::int64_t pitch = tile.box.cols() * tile.cell_bytes;
  const bool is_one_run = piece.cols() == tile.box.cols() && piece.cols() == to.cols;
  const Shape runs = is_one_run ? Shape{1, piece.cells()} : piece.shape();
  const Ticket ticket = lane.submit(
      std::move(after),
      [=, type = tile.type,
       from = pin.block().place.host() + piece.offset(tile.box.cols()) * tile.cell_bytes] {
        for (std::int64_t row = 0; row < runs.rows; ++row)
          widen_cells(from + row * pitch, type, runs.cols, to.first + row * to.cols * cell,
                      to.type);
        if (then) then();
        return nullptr;
      },
      label);
  pin.block().note_read(ticket);
  return ticket;
}

void copy_piece_out(Tiers& tiers, Tile& tile, const Piece& piece, HostArray region) {
  region.first += piece.in_region.offset(region.cols) * size_of(region.type);
  copy_out(tiers, tiers.host().writer(), tile, piece.in_tile, region);
}

void read_region(Store& store, const GridState& grid, const Box& region, void* cells) {
  store.perform([&] {
    for (const Piece& piece : grid.tiling.pieces(region)) {
      for (int rank = 0; rank < store.ranks().count(); ++rank) {
        if (const TileRef tile =
                store.peers().bring(grid, piece.tile, grid.tiles[piece.tile], rank))
          copy_piece_out(store.tiers(), *tile, piece,
                         {static_cast<std::byte*>(cells), region.cols(), grid.cell.type});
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
        copy_out(store.tiers(), host.writer(), *grid.tiles[piece.tile], whole,
                 {to, whole.cols(), tile->type}, pin.block().users);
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

void convert_grid(Store& store, const GridState& from, GridState& to) {
  HostTier& host = store.host();
  const ElementType type = to.cell.type;
  const auto convert = [type](const void* cells, ElementType given, std::int64_t count,
                              void* result) {
    if (store_cells(cells, given, count, result, type).nans == 0) return;
    throw Error(fmt::format("a grid with NaNs cannot be copied to one of {}. Replace them first.",
                            name_of(type)));
  };
  std::vector<TileRef> tiles;
  host.expect(std::max(from.slot_bytes(), to.slot_bytes()));
  store.perform([&] {
    for (std::size_t index = 0; index < from.tiles.size(); ++index) {
      store.check({});
      const TileRef& old = from.tiles[index];
      // A rank that is sent a tile takes it to be of its grid's type.
      const bool can_be_shared = holds_all_of(type, old->type) &&
                                 (!is_integer(type) && type != ElementType::float16) &&
                                 (old->is_common() || store.ranks().count() == 1);
      tiles.push_back(can_be_shared ? old : store.peers().if_elsewhere(from.tiling, index));
      if (tiles.back()) continue;
      Tile& tile = *(tiles.back() = store.tiers().make_tile(to, index));
      if (store.ranks().count() == 1 && host.is_uniform(*old)) {
        convert(&*old->uniform, old->type, 1, &tile.uniform.emplace(0));
        continue;
      }
      const BlockRef given = old->uniform ? nullptr : store.tiers().host_block(*old);
      const HostTier::Pin pin = host.place(tile);
      Tickets after = pin.block().users;
      if (given) after.add(given->writer);
      const Ticket ticket =
          host.worker_for(pin.block())
              .submit(
                  std::move(after),
                  [convert, type, bits = old->uniform, from_type = old->type,
                   count = tile.box.cells(), cells = given ? given->place.host() : nullptr,
                   result = pin.block().place.host()] {
                    convert(bits ? &*bits : static_cast<const void*>(cells), from_type,
                            bits ? 1 : count, result);
                    if (bits)
                      copy_rows(result, 0, result + size_of(type), size_of(type), count - 1,
                                size_of(type));
                    return nullptr;
                  },
                  "convert");
      if (given) given->note_read(ticket);
      pin.block().note_write(ticket);
    }
  });
  to.tiles = std::move(tiles);
}

}  // namespace chunkrun
