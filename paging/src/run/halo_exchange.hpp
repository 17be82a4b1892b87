#pragma once

#include <map>

#include "ranks/peers.hpp"
#include "stepping/run_setup.hpp"

namespace chunkrun {

/// Gives each rank the other ranks' tiles that its windows' margins reach. With one rank it does
/// nothing.
///
/// An epoch's exchange starts when the last of the tiles that others need has been made, and goes
/// on while the rest of the band computes.
class HaloExchange {
 public:
  HaloExchange(const RunSetup& setup, Tiers& tiers, Peers& peers);

  /// Before the first epoch, exchanges the tiles that the grids start with.
  void start();
  /// Before an epoch that is not the last.
  void expect_tiles();
  /// To be given each new tile.
  void note(std::size_t field, std::size_t index, const TileRef& tile);
  /// After an epoch's sweep, puts the tiles that are on their way into the grids.
  void install();
  /// After the run, drops them.
  void finish();

 private:
  /// One row of tiles that goes from this rank to another, or comes to it.
  struct Crossing {
    std::int64_t row;
    int from;
    int to;
  };
  using Key = std::pair<std::size_t, std::size_t>;

  void exchange(const std::function<bool(FieldAccess)>& is_wanted,
                const std::function<Tile*(const Key&)>& tile_at);

  const RunSetup& setup_;
  Tiers& tiers_;
  Peers& peers_;
  /// In an order that all ranks share.
  std::vector<Crossing> crossings_;
  /// By field and index. A tile is null until it is made.
  std::map<Key, TileRef> outgoing_;
  std::size_t unmade_ = 0;
  std::map<Key, TileRef> incoming_;
};

}  // namespace chunkrun
