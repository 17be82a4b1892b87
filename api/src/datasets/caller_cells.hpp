#pragma once

#include <chunkrun/api/in_memory.hpp>

namespace chunkrun {

/// An input has `source` or `caller_array`, and `metadata`. An output has `sink_for` or
/// `array_for`.
struct CallerCells {
  std::shared_ptr<TileSource> source;
  Metadata metadata;
  std::function<std::shared_ptr<TileSink>(std::int64_t slice)> sink_for;
  /// The cells that it has room for, if that is known.
  std::optional<std::int64_t> room;
  /// Empty unless they are in an array.
  std::span<const std::byte> array;
  std::shared_ptr<const CallerArray> caller_array;
  ArrayFor array_for;
};

}  // namespace chunkrun
