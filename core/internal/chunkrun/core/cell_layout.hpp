#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/core/tiling.hpp>
#include <cstring>

namespace chunkrun {

/// How one cell of a field is stored. Every count of bytes for cells comes from here.
struct CellLayout {
  ElementType type = ElementType::float32;
  /// The numbers in a cell, which lie side by side.
  std::int64_t depth = 1;

  std::int64_t bytes() const { return depth * size_of(type); }
};

inline CellLayout cell_of(const TileSource& source) {
  return {source.type(), source.size().depth()};
}

/// The bytes that one tile takes in a cache. Ragged tiles take as much as whole ones.
inline std::int64_t slot_bytes(const Tiling& tiling, CellLayout cell) {
  constexpr std::int64_t cache_line = 64;
  return round_up(tiling.tile().cells() * cell.bytes(), cache_line);
}

/// The bits of the value that fills `region`, which the source has said is uniform.
inline std::uint64_t uniform_bits(TileSource& source, const Box& region) {
  std::vector<std::byte> cell(static_cast<std::size_t>(cell_of(source).bytes()));
  source.read({region.top, region.left, region.top + 1, region.left + 1}, cell.data());
  std::uint64_t bits = 0;
  std::memcpy(&bits, cell.data(), static_cast<std::size_t>(size_of(source.type())));
  return bits;
}

/// TileSink::begin(), or begin_volume() for cells that are lines.
inline Shape begin_sink(TileSink& sink, Shape grid, CellLayout cell, Shape tile) {
  return cell.depth == 1 ? sink.begin(grid, cell.type, tile)
                         : sink.begin_volume(grid, cell.depth, cell.type, tile);
}

}  // namespace chunkrun
