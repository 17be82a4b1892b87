#include "ranks/tile_post.hpp"

namespace chunkrun {

TilePost::TilePost(Tiers& tiers, const Timeline& timeline, Ranks& ranks, Ranks::Channel channel,
                   const std::string& name)
    : ranks_(ranks),
      tiers_(tiers),
      channel_(channel),
      sender_(tiers.failure(), Lane::Role::works, timeline.track(name + " sender")),
      receiver_(tiers.failure(), Lane::Role::works, timeline.track(name + " receiver")) {}

void TilePost::send(Tile& tile, const Box& part, int to) {
  const HostTier::Pin pin = tiers_.on_host(tile);
  Block& block = pin.block();
  Tickets after;
  after.add(block.writer);
  block.note_read(send(HostRows::of(block.place.host(), tile.box, part, tile.cell_bytes), to,
                       std::move(after)));
}

Ticket TilePost::send(const HostRows& rows, int to, Tickets after) {
  bytes_sent_ += rows.bytes();
  return sender_.submit(
      std::move(after),
      [this, to, rows] {
        const auto size = static_cast<std::size_t>(rows.bytes());
        std::vector<std::byte> joined(rows.length == rows.pitch ? 0 : size);
        if (!joined.empty()) rows.copy_to(joined.data(), rows.length);
        const std::byte* bytes = joined.empty() ? rows.first : joined.data();
        ranks_.send(to, channel_, {reinterpret_cast<const char*>(bytes), size});
        return nullptr;
      },
      "send");
}

void TilePost::receive(Tile& tile, int from) {
  const HostTier::Pin pin = tiers_.host().place(tile);
  Block& block = pin.block();
  block.note_write(receiver_.submit(
      block.users,
      [this, from, cells = block.place.host(), size = static_cast<std::size_t>(tile.bytes())] {
        ranks_.receive(from, channel_, {cells, size});
        return nullptr;
      },
      "receive"));
}

void TilePost::mark(Tickets& tickets) {
  tickets.add(sender_.mark());
  tickets.add(receiver_.mark());
}

}  // namespace chunkrun
