#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <functional>

/// Files and arrays are read and written a 2D slice at a time, and a volume is such slices.
namespace chunkrun {

/// The volume whose planes lie one below another in `stack`.
std::shared_ptr<TileSource> volume_of(std::shared_ptr<TileSource> stack, std::int64_t planes);

/// A sink for a volume, even one of a single column. `sink_for` is called once for each plane, and
/// may give null for all but one. Its sinks must ask for blocks of one shape. If they are on every
/// rank, their rows_for_one_rank() count planes.
std::shared_ptr<TileSink> sink_by_planes(
    std::function<std::shared_ptr<TileSink>(std::int64_t plane)> sink_for);

}  // namespace chunkrun
