#pragma once

#include <chunkrun/core/cell_layout.hpp>
#include <chunkrun/paging/ranks.hpp>
#include <functional>

namespace chunkrun {

/// Gives this rank's sink. It may be empty, or give null, on a rank that needs none.
using SinkMaker = std::function<std::shared_ptr<TileSink>()>;

/// Which rank writes which blocks of an output. Rank 0 writes them all, unless its sink is on every
/// rank. Then each strip of rows goes to the rank whose band has the strip's middle row.
class SinkShares {
 public:
  /// Every rank makes one at the same time. It makes and begins the sinks that are needed, rank 0's
  /// first, and no rank returns before all of those have begun.
  SinkShares(Ranks& ranks, const Tiling& tiles, CellLayout cell, const SinkMaker& make_sink);

  /// Null on a rank that only sends tiles.
  TileSink* sink() const { return sink_.get(); }
  const Tiling& blocks() const { return blocks_; }
  /// The cells that a rank writes. They are whole rows of blocks, or none.
  Box share_of(int rank) const;
  /// The rows of blocks in a rank's share, in the order in which to write them. Strips that reach
  /// into other bands come first, so that no rank waits until its neighbour has written the rest.
  std::vector<std::int64_t> block_rows_of(int rank) const;

 private:
  Shape begin(Ranks& ranks, CellLayout cell, const SinkMaker& make_sink);
  Box strip_at(std::int64_t row) const;
  std::int64_t first_strip_from(std::int64_t row) const;

  Tiling tiles_;
  int rank_count_;
  std::shared_ptr<TileSink> sink_;
  bool is_on_every_rank_ = false;
  std::int64_t strip_rows_;
  Tiling blocks_;
};

}  // namespace chunkrun
