#pragma once

#include "dataset/cell_copy.hpp"

namespace chunkrun {

/// The cells that a selection takes from one chunk.
struct ChunkPart {
  Sides origin;           ///< The chunk's first cell in the array.
  std::int64_t from = 0;  ///< The first cell taken, counted within the chunk.
  std::int64_t to = 0;    ///< Its place in the selection.
  std::int64_t cells = 0;
  std::vector<CopyAxis> axes;
};

/// Visits the chunks that hold a selection with positive steps, in row-major order.
class ChunkWalk {
 public:
  ChunkWalk(Selection selection, const Sides& chunk);

  /// The next part, which lasts until the next call. Null after the last.
  const ChunkPart* next();

 private:
  std::int64_t end_of_chunk(std::size_t axis) const;

  Selection selection_;
  Sides chunk_;
  Sides chunk_strides_;
  Sides strides_;
  Sides first_;  ///< The part's first cell in the selection.
  bool has_begun_ = false;
  ChunkPart part_;
};

/// How many places of `range`, whose step is positive, come before `limit`.
std::int64_t places_before(const AxisRange& range, std::int64_t limit);

/// How many chunks of that length hold places of `range`.
std::int64_t chunks_along(const AxisRange& range, std::int64_t chunk);

}  // namespace chunkrun
