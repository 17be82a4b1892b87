#pragma once

#include <stop_token>

#include "passes/regions.hpp"
#include "ranks/sink_shares.hpp"

namespace chunkrun {

/// Turns a grid's tiles, which may come in any order, into a sink's blocks. It holds a tile only
/// until the last block that needs it. It must outlive its tasks.
///
/// With several ranks, each makes one and calls add_all(). Each writes its share of the blocks,
/// and is sent the rows of those that are in other bands as it needs them.
class BlockStream {
 public:
  /// Makes the sink and calls its begin(), if this rank has a use for one.
  BlockStream(Tiers& tiers, Peers& peers, const GridState& grid, const SinkMaker& make_sink,
              std::stop_token stop);

  void add(std::size_t index, const TileRef& tile);
  /// In the order of the blocks, or with several ranks, of SinkShares::block_rows_of().
  void add_all(const std::vector<TileRef>& tiles);

 private:
  struct Held {
    TileRef tile;
    std::int64_t cells_unwritten;
  };

  /// A rank whose share this one writes or helps to supply.
  struct Taker {
    int rank;
    Box share;
    std::vector<std::int64_t> block_rows;
    std::vector<bool> has_tile;
  };

  void supply(Taker& taker, const Box& block, const std::vector<TileRef>& tiles);
  bool is_cancelled();
  HostArray buffer_for(std::size_t index, const Box& block);
  void write(std::size_t block);

  Tiers& tiers_;
  Peers& peers_;
  const GridState& grid_;
  std::stop_token stop_;
  SinkShares shares_;
  const Tiling& blocks_ = shares_.blocks();
  Box own_share_;
  std::int64_t block_bytes_;
  /// The writer's, and one for each parallel writer that it may use.
  std::vector<std::shared_ptr<HostMapping>> buffers_;
  Ticket first_written_;
  std::size_t parallel_writes_ = 0;
  std::unordered_map<std::size_t, Held> held_;
  std::unordered_map<std::size_t, std::int64_t> cells_arrived_;
};

}  // namespace chunkrun
