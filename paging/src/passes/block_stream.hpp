#pragma once

#include <stop_token>
#include "passes/regions.hpp"

namespace chunkrun {

/// Turns a grid's tiles, which may come in any order, into a sink's blocks. It holds a tile only
/// until the last block that needs it. It must outlive its tasks.
///
/// With several ranks, each makes one and calls add_all(). Rank 0 alone uses its sink, and the
/// others send it their tiles as its blocks need them.
class BlockStream {
 public:
  /// Calls the sink's begin().
  BlockStream(Tiers& tiers, Peers& peers, const GridState& grid, TileSink& sink,
              std::stop_token stop);

  void add(std::size_t index, const TileRef& tile);
  /// In the order of the blocks.
  void add_all(const std::vector<TileRef>& tiles);

 private:
  struct Held {
    TileRef tile;
    std::int64_t cells_unwritten;
  };

  bool is_cancelled();
  HostArray buffer_for(std::size_t index, const Box& block);
  void write(std::size_t block);

  Tiers& tiers_;
  Peers& peers_;
  const GridState& grid_;
  TileSink& sink_;
  std::stop_token stop_;
  Tiling blocks_;
  std::int64_t block_bytes_;
  /// The writer's, and one for each parallel writer that it may use.
  std::vector<std::shared_ptr<HostMapping>> buffers_;
  Ticket first_written_;
  std::size_t parallel_writes_ = 0;
  std::unordered_map<std::size_t, Held> held_;
  std::unordered_map<std::size_t, std::int64_t> cells_arrived_;
};

}  // namespace chunkrun
