#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <functional>

/// Slices of one shape and type as one grid, in which each lies below the last.
namespace chunkrun {

/// `source_of` may be called by several threads, and often for one slice.
std::shared_ptr<TileSource> stack_of(
    std::function<std::shared_ptr<TileSource>(std::int64_t slice)> source_of, std::int64_t count);

/// A stack of the same slice, that many times.
std::shared_ptr<TileSource> repeated(std::shared_ptr<TileSource> slice, std::int64_t count);

/// `sink_for` is called once for each slice of that many rows. After the first, it may give null.
std::shared_ptr<TileSink> unstacking_sink(
    std::function<std::shared_ptr<TileSink>(std::int64_t slice)> sink_for, std::int64_t rows);

}  // namespace chunkrun
