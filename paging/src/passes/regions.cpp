#include "passes/regions.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <cstring>

namespace chunkrun {
namespace {

// `fill` has the writer put the cells of `part` at the start of an array, after some tickets.
void replace_part(Store& store, GridState& grid, std::size_t index, const Box& part,
                  bool keeps_rest,
                  const std::function<Ticket(const HostArray&, const Tickets&)>& fill) {
  const TileRef tile = store.tiers().make_tile(grid, index);
  const HostTier::Pin pin = store.host().place(*tile);
  Block& block = pin.block();
  HostArray array{block.place.host(), tile->box.cols(), tile->type};
  if (keeps_rest && part != tile->box) {
    copy_out(store.tiers(), store.host().writer(), *grid.tiles[index], Box::of(tile->box.shape()),
             array, block.users);
  }
  array.first += part.relative_to(tile->box).offset(array.cols) * tile->cell_bytes;
  block.note_write(fill(array, block.users));
  grid.tiles[index] = tile;
}

}  // namespace

Ticket copy_out(Tiers& tiers, Lane& lane, Tile& tile, const Box& piece, const HostArray& to,
                Tickets after, const std::function<void()>& then) {
  const char* label = then ? "write" : "copy out";
  const std::int64_t depth = tile.depth();
  const std::int64_t width = size_of(to.type);
  const std::int64_t cell = depth * width;
  if (tiers.host().is_uniform(tile)) {
    return lane.submit(
        std::move(after),
        [=, bits = tile.uniform_as(to.type)] {
          for (std::int64_t i = 0; i < piece.cols() * depth; ++i)
            std::memcpy(to.first + i * width, &bits, static_cast<std::size_t>(width));
          HostRows{to.first, 0, piece.rows() - 1, piece.cols() * cell}.copy_to(
              to.first + to.cols * cell, to.cols * cell);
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
          widen_cells(from + row * pitch, type, runs.cols * depth, to.first + row * to.cols * cell,
                      to.type);
        if (then) then();
        return nullptr;
      },
      label);
  pin.block().note_read(ticket);
  return ticket;
}

void copy_part_out(Tiers& tiers, Tile& tile, const Box& part, const Box& region, HostArray array) {
  array.first += part.relative_to(region).offset(array.cols) * tile.depth() * size_of(array.type);
  copy_out(tiers, tiers.host().writer(), tile, part.relative_to(tile.box), array);
}

void patch_tile(Store& store, GridState& grid, std::size_t index, const Box& part, bool keeps_rest,
                const HostRows& cells) {
  replace_part(
      store, grid, index, part, keeps_rest, [&](const HostArray& to, const Tickets& after) {
        return store.host().writer().submit(after, [cells, to, cell_bytes = grid.cell.bytes()] {
          cells.copy_to(to.first, to.cols * cell_bytes);
          return nullptr;
        });
      });
}

void patch_tile(Store& store, GridState& grid, std::size_t index, bool keeps_rest,
                const TileRef& patch) {
  if (patch->box == grid.tiling.box(index)) {
    grid.tiles[index] = patch;
    return;
  }
  replace_part(store, grid, index, patch->box, keeps_rest,
               [&](const HostArray& to, const Tickets& after) {
                 return copy_out(store.tiers(), store.host().writer(), *patch,
                                 Box::of(patch->box.shape()), to, after);
               });
}

void read_region(Store& store, const GridState& grid, const Box& region, void* cells) {
  store.perform([&] {
    for (const Piece& piece : grid.tiling.pieces(region)) {
      const Box part = grid.tiling.box(piece.tile).clipped(region);
      for (int rank = 0; rank < store.ranks().count(); ++rank) {
        if (const TileRef tile =
                store.peers().bring(grid, piece.tile, grid.tiles[piece.tile], part, rank))
          copy_part_out(store.tiers(), *tile, part, region,
                        {static_cast<std::byte*>(cells), region.cols(), grid.cell.type});
      }
    }
  });
}

void write_region(Store& store, GridState& grid, const Box& region, const void* cells) {
  store.perform([&] {
    for (const Piece& piece : grid.tiling.pieces(region)) {
      store.changes().remember(grid, piece.tile);
      if (TileRef elsewhere = store.peers().if_elsewhere(grid.tiling, piece.tile)) {
        grid.tiles[piece.tile] = std::move(elsewhere);
        continue;
      }
      const Box part = grid.tiling.box(piece.tile).clipped(region);
      patch_tile(store, grid, piece.tile, part, true,
                 HostRows::of(cells, region, part, grid.cell.bytes()));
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
                   count = tile.numbers(), cells = given ? given->place.host() : nullptr,
                   result = pin.block().place.host()] {
                    convert(bits ? &*bits : static_cast<const void*>(cells), from_type,
                            bits ? 1 : count, result);
                    if (bits)
                      HostRows{result, 0, count - 1, size_of(type)}.copy_to(result + size_of(type),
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
