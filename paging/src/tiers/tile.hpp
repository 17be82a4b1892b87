#pragma once

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/cell_layout.hpp>
#include <chunkrun/core/grid_size.hpp>
#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/core/tiling.hpp>
#include <optional>

#include "memory/block_pool.hpp"

namespace chunkrun {

/// One version of one tile. Its cells never change, so any copy of them is right.
///
/// They are in one or more of the caches, the scratch file and the source.
struct Tile {
  Box box;
  /// How its cells are stored. It may be narrower than its grid's type, which holds all its values.
  ElementType type = ElementType::float32;
  std::int64_t cell_bytes = 0;
  std::int64_t slot_bytes = 0;
  /// The bits of the value that every cell has, if the tile is kept as that alone.
  std::optional<std::uint64_t> uniform;
  std::shared_ptr<TileSource> source;
  bool source_was_examined = false;
  BlockRef spilled;

  /// Whether the cells could be had again if every cache dropped them.
  bool is_backed() const { return uniform || source || spilled; }
  /// Whether every rank has the cells without being sent them.
  bool is_common() const { return uniform || source; }

  /// The bits of a uniform tile's value in another type.
  std::uint64_t uniform_as(ElementType wide) const {
    std::uint64_t bits = 0;
    widen_cells(&uniform.value(), type, 1, &bits, wide);
    return bits;
  }

  /// The numbers in one of its cells, and in all of them.
  std::int64_t depth() const { return cell_bytes / size_of(type); }
  std::int64_t numbers() const { return box.cells() * depth(); }
  /// Cells lie row by row without gaps, in ragged tiles too.
  std::int64_t bytes() const { return box.cells() * cell_bytes; }
};

/// A tile leaves every tier with its last reference.
using TileRef = std::shared_ptr<Tile>;

class Engine;

/// A grid: a table of the current version of each tile. Only the manager's thread uses the table.
struct GridState {
  Engine* engine;
  Tiling tiling;
  CellLayout cell;
  bool is_volume = false;
  std::vector<TileRef> tiles;
  /// Counts the manager's grids from 1, and so is the same on every rank.
  std::int64_t serial = 0;
  /// The step at which the latest run left it.
  std::int64_t step = 0;
  /// If its cells are lost, the message of the failure that lost them.
  std::optional<std::string> loss;

  GridSize size() const {
    const Shape lines = tiling.grid();
    return is_volume ? GridSize{{lines.cols, cell.depth}, lines.rows} : GridSize{lines};
  }
  std::int64_t slot_bytes() const { return chunkrun::slot_bytes(tiling, cell); }
  /// The largest that any tile now needs. One that is kept as a value needs none.
  std::int64_t widest_slot() const {
    std::int64_t widest = chunkrun::slot_bytes(tiling, {ElementType::uint8, cell.depth});
    for (const TileRef& tile : tiles)
      widest = std::max(widest, tile->uniform ? 0 : tile->slot_bytes);
    return widest;
  }
};

}  // namespace chunkrun
