#include "tiers/host_tier.hpp"

#include <fmt/format.h>

#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/units.hpp>

namespace chunkrun {
namespace {

// About what a tile's record, its place in the tables and its slot in the scratch file take.
constexpr std::int64_t record_bytes = 320;
// Blocks are freed well before their last task runs. With a few to spare, the next need not wait.
constexpr std::int64_t spare_blocks = 8;

}  // namespace

HostTier::HostTier(Failure& failure, const Timeline& timeline, const ManagerOptions& options,
                   HostClients& clients)
    : budget_(*options.host_memory),
      failure_(failure),
      clients_(clients),
      scratch_(failure, timeline, *options.scratch),
      writer_(failure, Lane::Role::delivers, timeline.track("writer")) {
  // Steps go on while a snapshot is written, provided that all of its blocks can wait in line.
  writer_.allow_backlog(static_cast<std::size_t>(budget_ / (128 * kibibyte)));
  const int cores = host_core_count();
  for (int i = 0; i < std::min(cores, 8); ++i)
    preparers_.emplace_back(failure, Lane::Role::moves,
                            timeline.track(fmt::format("host memory {}", i)));
  for (int i = 0; i < std::min(cores, 16); ++i)
    readers_.emplace_back(failure, Lane::Role::works, timeline.track(fmt::format("reader {}", i)));
  for (int i = 0; i < cores; ++i)
    visitors_.emplace_back(failure, Lane::Role::works,
                           timeline.track(fmt::format("visitor {}", i)));
  // A disk needs more writes under way than a small machine has cores.
  for (int i = 0; i < std::min(6 * cores, 16); ++i)
    parallel_writers_.emplace_back(failure, Lane::Role::delivers,
                                   timeline.track(fmt::format("writer {}", i + 1)));
}

std::int64_t HostTier::cell_budget() const {
  return budget_ - std::min(budget_ / 2, tile_count_ * record_bytes) - aside_bytes_;
}

void HostTier::set_aside(std::int64_t bytes) {
  aside_bytes_ = bytes;
  if (bytes == 0) return;
  for (auto slab = pool_.slabs().begin(); slab != pool_.slabs().end() && spare_bytes() < 0;)
    free_slab(*slab++);
  peak_bytes_ = std::max(peak_bytes_, held_bytes() + aside_bytes_);
}

std::int64_t HostTier::held_bytes() const {
  return pool_.bytes_taken() - clients_.borrowed_bytes();
}

std::int64_t HostTier::spare_bytes() const {
  return cell_budget() - held_bytes() - (pool_.bytes() - pool_.bytes_taken());
}

// While tiles are on the disk, an eighth of the budget is kept free. A block is freed when its last
// task is submitted, so reusing it at once would make the disk and the device wait for each other.
bool HostTier::has_room(std::int64_t bytes) const {
  const std::int64_t kept_free = scratch_.holds_tiles() ? budget_ / 8 : 0;
  return held_bytes() + bytes + kept_free <= cell_budget();
}

Lane& HostTier::reader_for(const TileSource& source) {
  return readers_[source.reads_in_parallel() ? reads_++ % readers_.size() : 0];
}

// The read goes through a lane, since a source may allow only one thread in at a time.
void HostTier::read_now(const TileSource& source, const std::function<void()>& read) {
  const Ticket ticket = reader_for(source).submit({}, [&] {
    read();
    return nullptr;
  });
  ticket.wait();
  if (ticket.is_spoiled()) failure_.rethrow();
}

bool HostTier::is_uniform(Tile& tile) {
  if (tile.source && !tile.source_was_examined && tile.source->is_uniform(tile.box)) {
    read_now(*tile.source, [&] { tile.uniform = uniform_bits(*tile.source, tile.box); });
    tile.source.reset();
  }
  tile.source_was_examined = true;
  return tile.uniform.has_value();
}

bool HostTier::looks_flat(Tile& tile) {
  if (is_uniform(tile)) return true;
  if (!tile.source) return false;
  constexpr std::int64_t side = 8;
  const Box corner = Box::of({side, side}).moved({tile.box.top, tile.box.left}).clipped(tile.box);
  std::vector<std::byte> cells(static_cast<std::size_t>(corner.cells() * tile.cell_bytes));
  read_now(*tile.source, [&] { tile.source->read(corner, cells.data()); });
  return std::equal(cells.begin() + tile.cell_bytes, cells.end(), cells.begin());
}

HostTier::Pin HostTier::load(Tile& tile) {
  if (!tile.is_backed()) throw std::logic_error("a tile was read that only another rank has");
  // Without a spare block for each reader, each read would wait for the tile before to be used.
  if (has_many_sizes_ && !tile.spilled && spare_bytes() >= budget_ / 2 + tile.slot_bytes &&
      pool_.free_count(tile.slot_bytes) < std::ssize(readers_))
    grow(tile.slot_bytes);
  BlockRef block = allocate(tile.slot_bytes);
  if (tile.spilled) {
    scratch_.read(*tile.spilled, *block, tile.bytes());
  } else {
    const auto read = [source = tile.source, box = tile.box, to = block->place] {
      source->read(box, to.host());
      return nullptr;
    };
    block->note_write(reader_for(*tile.source).submit(block->users, read, "read"));
    bytes_read_ += tile.bytes();
  }
  return adopt(tile, std::move(block));
}

BlockRef HostTier::allocate(std::int64_t bytes) {
  // Blocks of one size can serve another only as whole slabs. So beside wider tiles, narrow ones
  // get slabs of their own only while half the budget is unused.
  if (bytes < widest_block_ && pool_.free_count(bytes) == 0 && spare_bytes() < budget_ / 2 + bytes)
    bytes = widest_block_;
  const bool may_grow = spare_bytes() >= bytes + (bytes < widest_block_ ? budget_ / 2 : 0);
  // Spare blocks of every size would add up to much memory that is never used.
  const std::int64_t spare = has_many_sizes_ ? 1 : std::max(spare_blocks, wanted_spare_);
  if (may_grow && pool_.free_count(bytes) < spare) grow(bytes);
  // A CPU device that gives blocks back can leave the host with more than its share.
  while (pool_.free_count(bytes) == 0 || held_bytes() + bytes > cell_budget()) make_room(bytes);
  while (!has_room(bytes) && next_victim() != nullptr) evict(*next_victim());
  BlockRef block = pool_.take(bytes);
  peak_bytes_ = std::max(peak_bytes_, held_bytes() + aside_bytes_);
  return block;
}

// Slabs grow with the blocks of their size, so that a small job stays small and a large one has
// few.
void HostTier::grow(std::int64_t block_bytes) {
  const std::int64_t least =
      has_many_sizes_ ? std::min(2 * spare_blocks * block_bytes, 4 * mebibyte) : 4 * mebibyte;
  const std::int64_t wanted =
      std::min({std::max(pool_.count(block_bytes) * block_bytes / 4, least), 256 * mebibyte,
                budget_ / (has_many_sizes_ ? 32 : 4), spare_bytes(), clients_.largest_slab()});
  const std::int64_t count = std::max<std::int64_t>(1, wanted / block_bytes);
  BlockPool::Slab& slab = pool_.add({.host = HostMapping(count * block_bytes)}, block_bytes, count);
  // The first touch takes most of the time to pin a slab, and its first block waits for all of it.
  Tickets touched;
  const std::int64_t parts =
      slab.bytes() >= 16 * mebibyte && clients_.pin() ? std::ssize(preparers_) : 0;
  for (std::int64_t part = 0; part < parts; ++part) {
    const auto touch = [&memory = slab.memory.host, part, parts] {
      memory.touch(part, parts);
      return nullptr;
    };
    touched.add(preparers_[static_cast<std::size_t>(part)].submit({}, touch, "touch"));
  }
  const Ticket prepared = preparers_[pool_.slabs().size() % preparers_.size()].submit(
      std::move(touched),
      [this, &memory = slab.memory] {
        memory.views = clients_.views_of(memory.host);
        return nullptr;
      },
      "pin");
  for (Block& block : slab.blocks) block.note_write(prepared);
}

void HostTier::prepare_slabs() {
  if (!has_failed_) return;
  for (Lane& lane : preparers_) lane.mark().wait();
  for (BlockPool::Slab& slab : pool_.slabs()) {
    if (slab.memory.views.empty()) slab.memory.views = clients_.views_of(slab.memory.host);
  }
  has_failed_ = false;
}

void HostTier::make_room(std::int64_t block_bytes) {
  if (spare_bytes() >= block_bytes) return grow(block_bytes);
  Tile* victim = next_victim();
  if (victim != nullptr && cache_for(*victim).block_of(*victim)->bytes == block_bytes)
    return evict(*victim);
  // Blocks of other sizes help only as whole slabs.
  for (const BlockPool::Slab& slab : pool_.slabs()) {
    if (slab.blocks.front().bytes != block_bytes && free_slab(slab)) return;
  }
  if (victim == nullptr) throw std::logic_error("the host's budget is all pinned");
  evict(*victim);
}

bool HostTier::free_slab(const BlockPool::Slab& slab) {
  clients_.give_back(slab.memory);
  for (TileCache* cache : {&backed_, &unbacked_}) {
    for (Tile* tile : cache->tiles_in(slab.memory)) evict(*tile);
  }
  if (!pool_.is_free(slab)) return false;
  pool_.remove(slab);
  return true;
}

// Backed tiles go first, down to an eighth of the budget. That much stays so that tiles which were
// read ahead are not evicted before their use.
Tile* HostTier::next_victim() const {
  Tile* backed = backed_.least_recently_used();
  Tile* unbacked = unbacked_.least_recently_used();
  const bool keeps_backed = backed == nullptr || backed_.bytes() < budget_ / 8;
  return keeps_backed && unbacked != nullptr ? unbacked : backed;
}

void HostTier::drop_backed_to_free(std::int64_t bytes) {
  while (held_bytes() + std::min(bytes, budget_ / 8) > cell_budget() &&
         backed_.bytes() > budget_ / 8 && backed_.least_recently_used() != nullptr)
    evict(*backed_.least_recently_used());
}

// The spill comes first, so that the tile is still here if that throws.
void HostTier::evict(Tile& tile) {
  TileCache& cache = cache_for(tile);
  if (!tile.is_backed() && !clients_.hold(tile))
    tile.spilled = scratch_.write(*cache.block_of(tile), tile.bytes(), tile.slot_bytes);
  cache.erase(tile);
}

Lane& HostTier::writer() {
  if (std::exchange(has_parallel_writes_, false)) {
    Tickets ends;
    for (Lane& lane : parallel_writers_) ends.add(lane.mark());
    writer_.submit(std::move(ends), [] { return nullptr; });
  }
  return writer_;
}

std::size_t HostTier::parallel_writer_count(std::int64_t block_bytes) const {
  return std::min(parallel_writers_.size(), static_cast<std::size_t>(budget_ / 32 / block_bytes));
}

Lane& HostTier::parallel_writer(std::size_t index) {
  has_parallel_writes_ = true;
  return parallel_writers_[index];
}

std::shared_ptr<HostMapping> HostTier::block_buffer(std::size_t index, std::int64_t bytes) {
  std::shared_ptr<HostMapping> buffer = block_buffers_[index].lock();
  if (buffer && buffer->size() >= bytes) return buffer;
  block_buffers_[index] = buffer = std::make_shared<HostMapping>(bytes);
  kept_buffers_[index] = bytes <= std::min(mebibyte, budget_ / 512) ? buffer : nullptr;
  return buffer;
}

Lane& HostTier::worker_for(const Block& block) {
  for (Lane& lane : readers_) {
    if (block.writer.lane == &lane && !block.writer.is_done()) return lane;
  }
  return readers_[works_++ % readers_.size()];
}

void HostTier::forget(const Tile& tile) {
  cache_for(tile).erase(tile);
  --tile_count_;
}

void HostTier::drop_spoiled() {
  backed_.drop_spoiled();
  unbacked_.drop_spoiled();
  has_failed_ = true;
}

void HostTier::mark(Tickets& tickets) {
  for (Lane& lane : preparers_) tickets.add(lane.mark());
  for (Lane& lane : readers_) tickets.add(lane.mark());
  for (Lane& lane : visitors_) tickets.add(lane.mark());
  tickets.add(writer_.mark());
  for (Lane& lane : parallel_writers_) tickets.add(lane.mark());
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
