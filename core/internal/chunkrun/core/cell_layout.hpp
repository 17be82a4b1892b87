#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/core/tiling.hpp>

namespace chunkrun {

/// How one cell of a field is stored. Every count of bytes for cells comes from here.
struct CellLayout {
  ElementType type = ElementType::float32;
  /// The numbers in a cell, which lie side by side.
  std::int64_t depth = 1;

  std::int64_t bytes() const { return depth * size_of(type); }
};

/// The bytes that one tile takes in a cache. Ragged tiles take as much as whole ones.
inline std::int64_t slot_bytes(const Tiling& tiling, CellLayout cell) {
  constexpr std::int64_t cache_line = 64;
  return round_up(tiling.tile().cells() * cell.bytes(), cache_line);
}

/// The bits of the value that fills `region`, which the source has said is uniform.
inline std::uint64_t uniform_bits(TileSource& source, const Box& region) {
  std::uint64_t bits = 0;
  source.read({region.top, region.left, region.top + 1, region.left + 1}, &bits);
  return bits;
}

}  // namespace chunkrun
