#pragma once

#include <chunkrun/paging/map.hpp>

#include "passes/tile_visit.hpp"

namespace chunkrun {

/// A TileMap that owns no Grid, and so can be queued.
struct MapRequest {
  /// A MapInput with its defaults filled in.
  struct Input {
    GridState* grid;
    std::function<Box(const Box&)> needs;
    Wraps wraps;
    double outside;
    ElementType type;
    Shape shape;
    bool is_consumed;
  };

  std::vector<Input> reads;
  std::vector<VisitRequest::Output> writes;
  /// Its `reads` and `writes` are empty.
  TileMap options;

  const Tiling& tiling() const { return writes.front().grid->tiling; }
};

}  // namespace chunkrun
