#include "tiers/copy_batch.hpp"

namespace chunkrun {
namespace {

// A fill repeats a pair of words.
std::uint64_t pattern_of(std::uint64_t bits, ElementType type) {
  return size_of(type) == 4 ? bits << 32 | bits : bits;
}

}  // namespace

Ticket submit_copies(DeviceTier& device, Tickets after, std::vector<PieceCopy> copies,
                     const char* label) {
  Lane& lane = device.compute();
  return lane.submit(
      std::move(after),
      [copies = std::move(copies), &copier = device.copier(), &lane] {
        copier.enqueue(lane.queue(), copies);
        return cl::marker(lane.queue());
      },
      label);
}

PieceCopy piece_copy(const Surface& from, const Box& from_box, const Surface& to, const Box& to_box,
                     std::int64_t depth) {
  const std::int64_t from_bytes = depth * size_of(from.type);
  const std::int64_t to_bytes = depth * size_of(to.type);
  return {.from = {from.place.memory, from.place.offset + from_box.offset(from.pitch) * from_bytes},
          .from_pitch = from.pitch * from_bytes,
          .to = {to.place.memory, to.place.offset + to_box.offset(to.pitch) * to_bytes},
          .to_pitch = to.pitch * to_bytes,
          .rows = from_box.rows(),
          .row_bytes = from_box.cols() * to_bytes,
          .from_type = from.type,
          .to_type = to.type};
}

TileCache::Pin CopyBatch::pin(const std::function<std::optional<TileCache::Pin>()>& try_to_pin) {
  while (true) {
    if (std::optional<TileCache::Pin> pinned = try_to_pin()) return std::move(*pinned);
    if (!has_pins()) throw std::logic_error("the cache has no room for a tile");
    submit();
  }
}

void CopyBatch::gather(Tile& tile, std::span<const Piece> pieces, const Surface& to) {
  Surface from{.type = to.type};
  if (!tiers_.host().is_uniform(tile)) {
    const Block& block =
        read_.emplace_back(pin([&] { return tiers_.on_device(device_, tile); })).block();
    after_.add(block.writer);
    from = {block.place, tile.box.cols(), tile.type};
  }
  for (const Piece& piece : pieces) {
    PieceCopy& copy =
        copies_.emplace_back(piece_copy(from, piece.in_tile, to, piece.in_region, tile.depth()));
    if (tile.uniform) copy.pattern = pattern_of(tile.uniform_as(to.type), to.type);
  }
}

void CopyBatch::fill(const Surface& to, const Box& box, double value) {
  const std::uint64_t bits = to.type == ElementType::float32
                                 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                                 : std::bit_cast<std::uint64_t>(value);
  copies_.emplace_back(piece_copy({.type = to.type}, box, to, box, 1)).pattern =
      pattern_of(bits, to.type);
}

void CopyBatch::scatter(const Surface& from, const Box& box, Tile& tile) {
  const Block& block =
      written_.emplace_back(pin([&] { return tiers_.place(device_, tile); })).block();
  after_.add(block.users);
  copies_.push_back(piece_copy(from, box, {block.place, box.cols(), tile.type}, {}, tile.depth()));
}

Ticket CopyBatch::submit() {
  const Ticket ticket =
      submit_copies(device_, std::exchange(after_, {}), std::exchange(copies_, {}),
                    written_.empty() ? "gather" : "scatter");
  for (const TileCache::Pin& pinned : read_) pinned.block().note_read(ticket);
  for (const TileCache::Pin& pinned : written_) pinned.block().note_write(ticket);
  read_.clear();
  written_.clear();
  for (const auto& action : std::exchange(actions_, {})) action();
  return ticket;
}

void copy_into(DeviceTier& device, const PieceCopy& copy, Block& block) {
  block.note_write(submit_copies(device, block.users, {copy}, "scatter"));
}

TileCache::Pin duplicate(Tiers& tiers, DeviceTier& device, Tile& tile, Tile& fresh) {
  TileCache::Pin pinned = tiers.place(device, fresh).value();
  Block& block = pinned.block();
  const Box whole = Box::of(tile.box.shape());
  const Piece piece{0, whole, whole};
  CopyBatch batch(tiers, device);
  batch.wait_for(block.users);
  batch.gather(tile, {&piece, 1}, {block.place, whole.cols(), fresh.type});
  block.note_write(batch.submit());
  return pinned;
}

}  // namespace chunkrun
