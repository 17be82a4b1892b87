#include "device_tier.hpp"

namespace chunkrun {
namespace {

// Enough to keep a queue fed while its completions are on their way to the host.
constexpr std::uint64_t transfers_in_flight = 256;
constexpr std::uint64_t compute_tasks_in_flight = 32;

}  // namespace

DeviceTier::DeviceTier(Failure& failure, const Context& context, Link& link, HostTier& host,
                       std::int64_t budget)
    : context_(context),
      link_(link),
      host_(host),
      budget_(budget),
      upload_(failure, context.make_queue(), transfers_in_flight),
      compute_(failure, context.make_queue(), compute_tasks_in_flight),
      download_(failure, context.make_queue(), transfers_in_flight) {}

std::int64_t DeviceTier::spare_bytes() const {
  return budget_ - link_bytes() - std::ssize(windows_) * window_bytes_ -
         (is_shared() ? cache_.bytes() : pool_.bytes());
}

void DeviceTier::note_peak() {
  statistics_.peak_bytes = std::max(statistics_.peak_bytes, budget_ - spare_bytes());
}

void DeviceTier::reserve_windows(const Plan& plan) {
  if (plan.buffer_bytes != window_bytes_ || plan.buffer_count != std::ssize(windows_)) {
    windows_.clear();
    window_bytes_ = plan.buffer_bytes;
  }
  while (spare_bytes() < (plan.buffer_count - std::ssize(windows_)) * window_bytes_) {
    if (is_shared()) {
      evict_one();
    } else {
      free_slab(pool_.slabs().back());
    }
  }
  while (std::ssize(windows_) < plan.buffer_count) {
    windows_.push_back(link_.allocate(window_bytes_));
    note_peak();
  }
}

void DeviceTier::reserve_slots(std::int64_t slot_bytes, std::int64_t count) {
  if (is_shared()) return;
  const auto missing = [&] { return count - pool_.bytes_in_blocks_of(slot_bytes) / slot_bytes; };
  for (auto slab = pool_.slabs().begin(); slab != pool_.slabs().end();) {
    const BlockPool::Slab& candidate = *slab++;
    if (candidate.blocks.front().bytes != slot_bytes && spare_bytes() / slot_bytes < missing()) {
      free_slab(candidate);
    }
  }
  // With several slabs, larger windows later on cost only a part of the cache.
  const std::int64_t most_in_slab =
      std::min(context_.device().max_buffer_bytes, std::max(budget_ / 4, slot_bytes)) / slot_bytes;
  while (true) {
    const std::int64_t slots = std::min({missing(), spare_bytes() / slot_bytes, most_in_slab});
    if (slots <= 0) return;
    pool_.add(link_.allocate(slots * slot_bytes), slot_bytes, slots);
    note_peak();
  }
}

void DeviceTier::free_slab(const BlockPool::Slab& slab) {
  for (Tile* tile : cache_.tiles_in(slab.memory)) {
    release(*tile);
    ++statistics_.evictions;
  }
  pool_.remove(slab);
}

bool DeviceTier::has_free_slot(std::int64_t slot_bytes) const {
  return is_shared() ? spare_bytes() >= slot_bytes : pool_.has_free(slot_bytes);
}

bool DeviceTier::evict_one() {
  Tile* victim = cache_.least_recently_used();
  if (victim == nullptr) return false;
  release(*victim);
  ++statistics_.evictions;
  return true;
}

bool DeviceTier::make_room(std::int64_t slot_bytes) {
  while (!has_free_slot(slot_bytes)) {
    if (!evict_one()) return false;
  }
  return true;
}

DeviceTier::Pin DeviceTier::insert(Tile& tile, BlockRef block) {
  Pin pin = cache_.insert(tile, std::move(block));
  note_peak();
  return pin;
}

std::optional<DeviceTier::Pin> DeviceTier::fetch(Tile& tile) {
  if (std::optional<Pin> pin = cache_.pin(tile)) {
    ++statistics_.cache_hits;
    return pin;
  }
  if (!make_room(tile.slot_bytes)) return std::nullopt;
  ++statistics_.cache_misses;
  statistics_.bytes_up += tile.bytes();
  host_.load(tile);
  if (is_shared()) return insert(tile, tile.host);

  BlockRef block = pool_.take(tile.slot_bytes);
  Tickets after = block->users;
  after.add(tile.host->writer);
  const Ticket ticket = upload_.submit(
      std::move(after), [this, from = tile.host->place, to = block->place, bytes = tile.bytes()] {
        return link_.upload(upload_.queue(), from.host(), to, bytes);
      });
  tile.host->note_read(ticket);
  block->note_write(ticket);
  return insert(tile, std::move(block));
}

std::optional<DeviceTier::Pin> DeviceTier::place(Tile& tile) {
  if (!make_room(tile.slot_bytes)) return std::nullopt;
  return insert(tile, is_shared() ? host_.allocate(tile.slot_bytes) : pool_.take(tile.slot_bytes));
}

void DeviceTier::copy_to_host(Tile& tile) {
  const BlockRef block = cache_.block_of(tile);
  if (tile.host || !block) return;
  statistics_.bytes_down += tile.bytes();
  if (is_shared()) {
    tile.host = block;
    return;
  }

  tile.host = host_.allocate(tile.slot_bytes);
  Tickets after = tile.host->users;
  after.add(block->writer);
  const Ticket ticket = download_.submit(
      std::move(after), [this, from = block->place, to = tile.host->place, bytes = tile.bytes()] {
        return link_.download(download_.queue(), from, to.host(), bytes);
      });
  block->note_read(ticket);
  tile.host->note_write(ticket);
}

void DeviceTier::release(Tile& tile) {
  copy_to_host(tile);
  cache_.erase(tile);
}

void DeviceTier::mark(Tickets& tickets) {
  for (Lane* lane : {&upload_, &compute_, &download_}) tickets.add(lane->mark());
}

void DeviceTier::count_launch(std::int64_t cells) {
  ++statistics_.launches;
  statistics_.cells_computed += cells;
}

DeviceStatistics DeviceTier::statistics() const {
  DeviceStatistics result = statistics_;
  result.name = context_.device().name;
  result.transfer = link_.transfer();
  result.budget_bytes = budget_;
  return result;
}

}  // namespace chunkrun
