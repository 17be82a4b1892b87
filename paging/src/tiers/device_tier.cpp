#include "tiers/device_tier.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>

namespace chunkrun {
namespace {

// Enough to keep a queue fed while its completions are on their way to the host.
constexpr std::uint64_t transfers_in_flight = 256;
constexpr std::uint64_t compute_tasks_in_flight = 32;
// Memory passes from slots of one size to those of another in about this many parts.
constexpr std::int64_t mixed_slabs = 32;

}  // namespace

std::int64_t least_bytes(const SlotNeeds& needs) {
  std::int64_t sum = 0;
  for (const auto& [bytes, need] : needs) sum += bytes * need.least();
  return sum;
}

DeviceTier::DeviceTier(Failure& failure, const Timeline& timeline, Context& context,
                       std::size_t index, std::int64_t budget, Transfer transfer,
                       std::function<void(Tile&)> before_release)
    : context_(context),
      index_(index),
      before_release_(std::move(before_release)),
      budget_(budget),
      link_(context, transfer, budget),
      upload_(failure, Lane::Role::moves, timeline.track(fmt::format("device {} upload", index)),
              context.make_queue(), transfers_in_flight),
      compute_(failure, Lane::Role::works, timeline.track(fmt::format("device {} compute", index)),
               context.make_queue(), compute_tasks_in_flight),
      download_(failure, Lane::Role::moves,
                timeline.track(fmt::format("device {} download", index)), context.make_queue(),
                transfers_in_flight) {}

PieceCopier& DeviceTier::copier() {
  if (!copier_) copier_.emplace(context_, index_);
  return *copier_;
}

cl_command_queue DeviceTier::second_compute_queue() {
  if (!second_compute_queue_) second_compute_queue_ = context_.make_queue();
  return second_compute_queue_.get();
}

std::int64_t DeviceTier::spare_bytes() const {
  return budget_ - committed_bytes() - std::ssize(windows_) * window_bytes_ -
         (is_shared() ? cache_.bytes() : pool_.bytes());
}

void DeviceTier::note_peak() {
  drop_returned_for(0);
  statistics_.peak_bytes =
      std::max(statistics_.peak_bytes, budget_ - spare_bytes() + returned_bytes_);
}

void DeviceTier::drop_returned_for(std::int64_t bytes) {
  if (returned_bytes_ == 0 || returned_bytes_ + bytes <= spare_bytes()) return;
  returned_.clear();
  returned_bytes_ = 0;
}

Memory DeviceTier::allocate(std::int64_t bytes) try {
  drop_returned_for(bytes);
  return link_.allocate(bytes);
} catch (const DeviceMemoryError&) {
  drop_returned_for(budget_);
  throw;
}

void DeviceTier::end_loan(std::int64_t bytes, Memory memory) {
  constexpr std::size_t most_kept = 8;
  lent_bytes_ -= bytes;
  if (!memory.buffer) return;
  if (returned_.size() == most_kept) drop_returned_for(budget_);
  returned_.emplace(bytes, std::move(memory));
  returned_bytes_ += bytes;
}

void DeviceTier::shrink_cache_for(std::int64_t bytes) {
  while (spare_bytes() < bytes) {
    if (!pool_.slabs().empty()) {
      free_slab(pool_.slabs().back());
    } else if (!evict(cache_.least_recently_used())) {
      throw std::logic_error("more was asked of a device than its budget");
    }
  }
}

void DeviceTier::set_budget(std::int64_t budget) {
  budget_ = budget;
  if (spare_bytes() < 0) windows_.clear();
  shrink_cache_for(0);
  drop_returned_for(0);
}

void DeviceTier::reserve_windows(std::int64_t count, std::int64_t bytes) {
  if (bytes != window_bytes_ || count != std::ssize(windows_)) {
    windows_.clear();
    window_bytes_ = bytes;
  }
  shrink_cache_for((count - std::ssize(windows_)) * bytes);
  while (std::ssize(windows_) < count) {
    windows_.push_back(allocate(bytes));
    note_peak();
  }
}

Memory DeviceTier::lend(std::int64_t bytes) {
  if (auto returned = returned_.extract(bytes)) {
    returned_bytes_ -= bytes;
    lent_bytes_ += bytes;
    return std::move(returned.mapped());
  }
  if (spare_bytes() < bytes) windows_.clear();
  shrink_cache_for(bytes);
  Memory memory;
  try {
    memory = allocate(bytes);
  } catch (const DeviceMemoryError&) {
    // Other programs hold part of the device, so the budget's spare bytes do not all exist.
    shrink_cache_for(budget_ - committed_bytes() - std::ssize(windows_) * window_bytes_);
    windows_.clear();
    memory = allocate(bytes);
  }
  lent_bytes_ += bytes;
  note_peak();
  return memory;
}

void DeviceTier::reserve_slots(std::int64_t slot_bytes, std::int64_t count, std::int64_t least) {
  slot_bytes_ = slot_bytes;
  if ((spare_bytes() + pool_.bytes() + borrowed_bytes()) / slot_bytes < least) windows_.clear();
  if (is_shared()) return;
  const auto missing = [&] { return count - pool_.free_count(slot_bytes); };
  for (auto slab = pool_.slabs().begin(); slab != pool_.slabs().end();) {
    const BlockPool::Slab& candidate = *slab++;
    if (candidate.blocks.front().bytes != slot_bytes && spare_bytes() / slot_bytes < missing())
      free_slab(candidate);
  }
  // With several slabs, larger windows later on cost only a part of the cache.
  add_slots(slot_bytes, missing(), budget_ / 4);
}

void DeviceTier::add_slots(std::int64_t slot_bytes, std::int64_t count, std::int64_t slab_bytes) {
  const std::int64_t most_in_slab =
      std::min(context_.device().max_buffer_bytes, std::max(slab_bytes, slot_bytes)) / slot_bytes;
  while (true) {
    const std::int64_t slots = std::min({count, spare_bytes() / slot_bytes, most_in_slab});
    if (slots <= 0) return;
    pool_.add(allocate(slots * slot_bytes), slot_bytes, slots);
    note_peak();
    count -= slots;
  }
}

void DeviceTier::reserve_mixed(std::int64_t window_bytes, const SlotNeeds& needs) {
  const std::int64_t least = least_bytes(needs);
  std::int64_t beyond_least = 0;
  for (const auto& [bytes, need] : needs)
    beyond_least += bytes * std::max<std::int64_t>(0, need.ample - need.least());
  const auto room = [&] { return budget_ - committed_bytes() - window_bytes_ - least; };
  if (windows_.size() != 1 || window_bytes_ < window_bytes || room() < beyond_least)
    reserve_windows(1, window_bytes);
  if (is_shared()) return;

  // If there is not room for all, each size of slot gets the same share of what it wants.
  const auto share = [](std::int64_t count, std::int64_t available, std::int64_t wanted) {
    if (count <= 0 || available >= wanted) return std::max<std::int64_t>(count, 0);
    return static_cast<std::int64_t>(static_cast<long double>(count) * available / wanted);
  };
  std::map<std::int64_t, std::int64_t> floors;
  for (const auto& [bytes, need] : needs)
    floors[bytes] = need.least() + share(need.ample - need.least(), room(), beyond_least);
  secure_slots(floors);

  std::int64_t lacking = 0;
  for (const auto& [bytes, need] : needs)
    lacking += bytes * std::max<std::int64_t>(0, need.absent - pool_.free_count(bytes));
  for (auto slab = pool_.slabs().begin(); slab != pool_.slabs().end() && spare_bytes() < lacking;) {
    const BlockPool::Slab& candidate = *slab++;
    const std::int64_t bytes = candidate.blocks.front().bytes;
    if (!needs.contains(bytes) && pool_.free_count(bytes) == pool_.count(bytes))
      free_slab(candidate);
  }
  const std::int64_t spare = spare_bytes();
  for (const auto& [bytes, need] : needs)
    add_slots(bytes, share(need.absent - pool_.free_count(bytes), spare, lacking),
              budget_ / mixed_slabs);
}

// Gives each size that many slots in all, at the cost of the size that has the most beyond its own.
void DeviceTier::secure_slots(const std::map<std::int64_t, std::int64_t>& counts) {
  const auto surplus = [&](std::int64_t bytes) {
    return bytes * (pool_.count(bytes) - (counts.contains(bytes) ? counts.at(bytes) : 0));
  };
  const auto lacking = [&] {
    std::int64_t sum = 0;
    for (const auto& [bytes, count] : counts) sum += std::max<std::int64_t>(0, -surplus(bytes));
    return sum;
  };
  while (spare_bytes() < lacking() && !pool_.slabs().empty()) {
    free_slab(*std::ranges::max_element(pool_.slabs(), {}, [&](const BlockPool::Slab& slab) {
      return surplus(slab.blocks.front().bytes);
    }));
  }
  for (const auto& [bytes, count] : counts)
    add_slots(bytes, count - pool_.count(bytes), budget_ / mixed_slabs);
}

void DeviceTier::evict_from(const Memory& memory) {
  for (Tile* tile : cache_.tiles_in(memory)) {
    release(*tile);
    ++statistics_.evictions;
  }
}

void DeviceTier::free_slab(const BlockPool::Slab& slab) {
  evict_from(slab.memory);
  pool_.remove(slab);
}

bool DeviceTier::has_free_slot() const {
  return is_shared() ? spare_bytes() >= slot_bytes_ : pool_.free_count(slot_bytes_) > 0;
}

bool DeviceTier::evict(Tile* victim) {
  if (victim == nullptr) return false;
  release(*victim);
  ++statistics_.evictions;
  return true;
}

bool DeviceTier::make_room() {
  while (!has_free_slot()) {
    if (!evict(is_shared() ? cache_.least_recently_used()
                           : cache_.least_recently_used(slot_bytes_)))
      return false;
  }
  return true;
}

DeviceTier::Pin DeviceTier::insert(Tile& tile, BlockRef block) {
  Pin pin = cache_.insert(tile, block ? std::move(block) : pool_.take(slot_bytes_));
  note_peak();
  return pin;
}

std::optional<DeviceTier::Pin> DeviceTier::find(const Tile& tile) {
  std::optional<Pin> pin = cache_.pin(tile);
  if (pin) ++statistics_.cache_hits;
  return pin;
}

DeviceTier::Pin DeviceTier::upload(Tile& tile, const BlockRef& on_host) {
  ++statistics_.cache_misses;
  statistics_.bytes_up += tile.bytes();
  if (is_shared()) return insert(tile, on_host);
  BlockRef block = pool_.take(slot_bytes_);
  submit_copy(upload_, *on_host, *block, "upload",
              [this, bytes = tile.bytes()](Place from, Place to) {
                return link_.upload(upload_.queue(), from.host(), to, bytes);
              });
  return insert(tile, std::move(block));
}

BlockRef DeviceTier::download(const Tile& tile, const std::function<BlockRef()>& allocate) {
  statistics_.bytes_down += tile.bytes();
  if (is_shared()) return cache_.block_of(tile);
  BlockRef block = allocate();
  submit_copy(download_, *cache_.block_of(tile), *block, "download",
              [this, bytes = tile.bytes()](Place from, Place to) {
                return link_.download(download_.queue(), from, to.host(), bytes);
              });
  return block;
}

void DeviceTier::release(Tile& tile) {
  before_release_(tile);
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
