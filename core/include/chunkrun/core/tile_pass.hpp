#pragma once

#include <chunkrun/core/context.hpp>
#include <chunkrun/core/element_type.hpp>
#include <functional>
#include <span>
#include <vector>

/// Work on grids a tile at a time, in the cache itself, for when no cell needs its neighbours.
namespace chunkrun {

struct TileView {
  cl_mem buffer = nullptr;
  std::int64_t offset = 0;  ///< In cells.
};

/// The same tile of each grid: `cells` cells without gaps.
struct TileLaunch {
  std::int64_t cells = 0;
  std::vector<TileView> tiles;
  /// For a reduction's words, which start at 0.
  cl_mem result = nullptr;
};

using TileKernel = std::function<void(cl_command_queue, const TileLaunch&)>;

/// Changes the first grid's tile in place, and may read the others.
using TileUpdate = std::function<TileKernel(Context&, ElementType)>;

/// Reduces each tile to some words on a device, and combines those on the host.
class TileReduction {
 public:
  virtual ~TileReduction() = default;

  virtual std::int64_t word_count() const = 0;
  /// The kernel must not change the tiles, and its result may depend on their cells alone.
  virtual TileKernel compile(Context& context) const = 0;
  /// Called on the manager's thread with each tile's words, in the tiles' order.
  virtual void add(std::span<const std::uint64_t> words) = 0;
};

}  // namespace chunkrun
