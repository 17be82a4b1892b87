#pragma once

#include <chunkrun/core/tile_pass.hpp>

namespace chunkrun {

/// Cells in host memory.
struct HostCells {
  const void* first = nullptr;
  ElementType type = ElementType::float32;
  /// Whether `first` is one cell that stands for them all.
  bool is_uniform = false;
};

/// A reduction that takes cells as they come, whatever their tiles. A GPU is given long runs of
/// them in type(), and a CPU reduces tiles where they lie, with no kernel.
class CellReduction : public TileReduction {
 public:
  /// float32 or float64.
  virtual ElementType type() const = 0;
  /// Sets words that start as 0, from `count` cells of each grid. Any thread may call it.
  virtual void reduce_on_host(std::span<const HostCells> grids, std::int64_t count,
                              std::span<std::uint64_t> words) const = 0;
};

/// A TileUpdate in which each cell's result depends on that place alone, so that a GPU can be given
/// long runs of cells.
struct CellUpdate {
  TileUpdate compile;

  TileKernel operator()(Context& context, ElementType type) const { return compile(context, type); }
};

}  // namespace chunkrun
