#pragma once

#include <chunkrun/api/in_memory.hpp>

namespace chunkrun {

/// An input has the first two of these, and an output the next two.
struct CallerCells {
  std::shared_ptr<TileSource> source;
  Metadata metadata;
  std::function<std::shared_ptr<TileSink>(std::int64_t slice)> sink_for;
  /// The cells that it has room for, if that is known.
  std::optional<std::int64_t> room;
  /// Empty unless they are in an array.
  std::span<const std::byte> array;
};

}  // namespace chunkrun
