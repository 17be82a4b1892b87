#pragma once

#include <chunkrun/paging/ranks.hpp>

#include "memory/host_rows.hpp"
#include "tiers/tiers.hpp"

namespace chunkrun {

/// Moves tiles between the ranks' host tiers on one channel, with a lane for each direction.
///
/// A send lasts until it is received. So the ranks cannot deadlock only as long as all of them
/// submit their sends and receives in one common order.
class TilePost {
 public:
  TilePost(Tiers& tiers, const Timeline& timeline, Ranks& ranks, Ranks::Channel channel,
           const std::string& name);

  /// `part` is in the grid's coordinates.
  void send(Tile& tile, const Box& part, int to);
  /// Sends rows that outlast the call, once those tickets are done.
  Ticket send(const HostRows& rows, int to, Tickets after = {});
  /// `tile` is a new version, with no cells yet.
  void receive(Tile& tile, int from);

  /// Adds a ticket for the end of each lane's work.
  void mark(Tickets& tickets);
  std::int64_t bytes_sent() const { return bytes_sent_; }

 private:
  Ranks& ranks_;
  Tiers& tiers_;
  Ranks::Channel channel_;
  Lane sender_;
  Lane receiver_;
  std::int64_t bytes_sent_ = 0;
};

}  // namespace chunkrun
