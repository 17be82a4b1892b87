#pragma once

#include <stop_token>
#include "ranks/peers.hpp"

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
  void write(std::size_t block);

  Tiers& tiers_;
  Peers& peers_;
  const GridState& grid_;
  TileSink& sink_;
  std::stop_token stop_;
  Tiling blocks_;
  std::shared_ptr<HostMapping> buffer_;
  std::unordered_map<std::size_t, Held> held_;
  std::unordered_map<std::size_t, std::int64_t> cells_arrived_;
};

}  // namespace chunkrun
