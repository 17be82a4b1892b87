#include "tiers/host_tier.hpp"

#include <fmt/format.h>

#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/units.hpp>
#include <set>

#include "tiers/device_tier.hpp"

namespace chunkrun {
namespace {

// About what a tile's record, its place in the tables and its slot in the scratch file take.
constexpr std::int64_t record_bytes = 320;
// Blocks are freed well before their last task runs. With a few to spare, the next need not wait.
constexpr std::int64_t spare_blocks = 8;

}  // namespace

HostTier::HostTier(Failure& failure, const Timeline& timeline, const ManagerOptions& options,
                   std::deque<DeviceTier>& devices)
    : budget_(*options.host_memory),
      devices_(devices),
      scratch_(failure, timeline, *options.scratch),
      writer_(failure, timeline.track("writer")) {
  // Steps go on while a snapshot is written, provided that all of its blocks can wait in line.
  writer_.allow_backlog(static_cast<std::size_t>(budget_ / (128 * kibibyte)));
  const int cores = host_core_count();
  for (int i = 0; i < std::min(cores, 4); ++i)
    preparers_.emplace_back(failure, timeline.track(fmt::format("host memory {}", i)));
  for (int i = 0; i < std::min(cores, 16); ++i)
    readers_.emplace_back(failure, timeline.track(fmt::format("reader {}", i)));
}

std::int64_t HostTier::cell_budget() const {
  return budget_ - std::min(budget_ / 2, tile_count_ * record_bytes);
}

std::int64_t HostTier::held_bytes() const {
  std::int64_t held = pool_.bytes_taken();
  for (const DeviceTier& device : devices_) held -= device.borrowed_bytes();
  return held;
}

std::int64_t HostTier::spare_bytes() const {
  return cell_budget() - held_bytes() - (pool_.bytes() - pool_.bytes_taken());
}

// A block is free once its last task is submitted, long before that runs. Were it taken again at
// once, the disk would wait for the device and the device for the disk. So a share of them rest.
bool HostTier::has_room(std::int64_t bytes) const {
  const std::int64_t resting = scratch_.holds_tiles() ? budget_ / 8 : 0;
  return held_bytes() + bytes + resting <= cell_budget();
}

Lane& HostTier::reader_for(const TileSource& source) {
  return readers_[source.reads_in_parallel() ? reads_++ % readers_.size() : 0];
}

// The read goes through a lane, since a source may allow only one thread in at a time.
void HostTier::read_now(TileSource& source, const Box& box, void* cells) {
  reader_for(source)
      .submit({},
              [&] {
                source.read(box, cells);
                return nullptr;
              })
      .wait();
}

bool HostTier::is_uniform(Tile& tile) {
  if (tile.source && !std::exchange(tile.source_was_examined, true) &&
      tile.source->is_uniform(tile.box)) {
    std::uint64_t bits = 0;
    read_now(*tile.source, {tile.box.top, tile.box.left, tile.box.top + 1, tile.box.left + 1},
             &bits);
    tile.uniform = bits;
    tile.source.reset();
  }
  return tile.uniform.has_value();
}

bool HostTier::looks_flat(Tile& tile) {
  if (is_uniform(tile)) return true;
  if (!tile.source) return false;
  constexpr std::int64_t side = 8;
  const Box corner = Box::of({side, side}).moved({tile.box.top, tile.box.left}).clipped(tile.box);
  std::array<std::uint64_t, side * side> cells{};
  read_now(*tile.source, corner, cells.data());
  const auto* bytes = reinterpret_cast<const std::byte*>(cells.data());
  return std::equal(bytes + tile.cell_bytes, bytes + corner.cells() * tile.cell_bytes, bytes);
}

HostTier::Pin HostTier::fetch(Tile& tile) {
  if (std::optional<Pin> pin = cache_for(tile).pin(tile)) return std::move(*pin);
  for (DeviceTier& device : devices_) {
    if (device.holds(tile)) return cache_for(tile).insert(tile, device.download(tile));
  }
  if (!tile.is_backed()) throw std::logic_error("a tile was read that only another rank has");
  Pin pin = place(tile);
  Block& block = pin.block();
  if (tile.spilled) {
    scratch_.read(*tile.spilled, block, tile.bytes());
  } else {
    block.note_write(reader_for(*tile.source)
                         .submit(
                             block.users,
                             [source = tile.source, box = tile.box, to = block.place] {
                               source->read(box, to.host());
                               return nullptr;
                             },
                             "read"));
    bytes_read_ += tile.bytes();
  }
  return pin;
}

BlockRef HostTier::allocate(std::int64_t bytes) {
  if (pool_.free_count(bytes) < spare_blocks && spare_bytes() >= bytes) grow(bytes);
  // A CPU device that gives blocks back can leave the host with more than its share.
  while (pool_.free_count(bytes) == 0 || held_bytes() + bytes > cell_budget()) make_room(bytes);
  while (!has_room(bytes) && next_victim() != nullptr) evict(*next_victim());
  BlockRef block = pool_.take(bytes);
  peak_bytes_ = std::max(peak_bytes_, held_bytes());
  return block;
}

// Slabs grow with the pool, so that a small job stays small and a large one has few of them.
void HostTier::grow(std::int64_t block_bytes) {
  std::int64_t wanted = std::min(
      {std::max(pool_.bytes() / 4, 4 * mebibyte), 256 * mebibyte, budget_ / 4, spare_bytes()});
  for (DeviceTier& device : devices_)
    wanted = std::min(wanted, device.context().device().max_buffer_bytes);
  const std::int64_t count = std::max<std::int64_t>(1, wanted / block_bytes);
  BlockPool::Slab& slab = pool_.add({.host = HostMapping(count * block_bytes)}, block_bytes, count);
  const Ticket prepared = preparers_[pool_.slabs().size() % preparers_.size()].submit(
      {},
      [this, &memory = slab.memory] {
        // Memory that a driver has pinned for one context is pinned for all of them.
        std::set<std::string> pinned_by;
        for (DeviceTier& device : devices_) {
          const bool is_pinned = device.link().transfer() == Transfer::pinned &&
                                 !pinned_by.insert(device.context().device().platform).second;
          memory.views.push_back(is_pinned ? nullptr : device.link().prepare(memory.host));
        }
        return nullptr;
      },
      "pin");
  for (Block& block : slab.blocks) block.note_write(prepared);
}

void HostTier::make_room(std::int64_t block_bytes) {
  if (spare_bytes() >= block_bytes) return grow(block_bytes);
  Tile* victim = next_victim();
  if (victim != nullptr && victim->slot_bytes == block_bytes) return evict(*victim);
  // Blocks of other sizes help only as whole slabs.
  for (const BlockPool::Slab& slab : pool_.slabs()) {
    if (slab.blocks.front().bytes != block_bytes && free_slab(slab)) return;
  }
  if (victim == nullptr) throw std::logic_error("the host's budget is all pinned");
  evict(*victim);
}

bool HostTier::free_slab(const BlockPool::Slab& slab) {
  for (DeviceTier& device : devices_) device.evict_from(slab.memory);
  for (TileCache* cache : {&backed_, &unbacked_}) {
    for (Tile* tile : cache->tiles_in(slab.memory)) evict(*tile);
  }
  if (!pool_.is_free(slab)) return false;
  pool_.remove(slab);
  return true;
}

// Tiles that were read ahead keep a share, or they would be dropped for one another.
Tile* HostTier::next_victim() const {
  Tile* backed = backed_.least_recently_used();
  Tile* unbacked = unbacked_.least_recently_used();
  const bool keeps_backed = backed == nullptr || backed_.bytes() < budget_ / 8;
  return keeps_backed && unbacked != nullptr ? unbacked : backed;
}

// The spill comes first, so that the tile is still here if that throws.
void HostTier::evict(Tile& tile) {
  TileCache& cache = cache_for(tile);
  const auto holds_tile = [&](const DeviceTier& device) { return device.holds(tile); };
  if (!tile.is_backed() && std::none_of(devices_.begin(), devices_.end(), holds_tile))
    tile.spilled = scratch_.write(*cache.block_of(tile), tile.bytes());
  cache.erase(tile);
}

std::shared_ptr<HostMapping> HostTier::block_buffer(std::int64_t bytes) {
  std::shared_ptr<HostMapping> buffer = block_buffer_.lock();
  if (!buffer || buffer->size() < bytes)
    block_buffer_ = buffer = std::make_shared<HostMapping>(bytes);
  return buffer;
}

void HostTier::forget(const Tile& tile) {
  cache_for(tile).erase(tile);
  --tile_count_;
}

void HostTier::mark(Tickets& tickets) {
  for (Lane& lane : preparers_) tickets.add(lane.mark());
  for (Lane& lane : readers_) tickets.add(lane.mark());
  tickets.add(writer_.mark());
  scratch_.mark(tickets);
}

Statistics HostTier::statistics() const {
  return {.host_budget_bytes = budget_,
          .host_peak_bytes = peak_bytes_,
          .bytes_read = bytes_read_,
          .bytes_written = bytes_written_,
          .bytes_spilled = scratch_.bytes_written()};
}

}  // namespace chunkrun
