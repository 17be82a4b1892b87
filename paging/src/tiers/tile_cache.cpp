#include "tiers/tile_cache.hpp"

#include <cassert>

namespace chunkrun {

TileCache::Pin::Pin(TileCache& cache, Entries::iterator entry) : cache_(&cache), entry_(entry) {
  if (entry->pins++ == 0) cache.pinned_.splice(cache.pinned_.end(), cache.evictable_, entry);
}

TileCache::Pin::~Pin() {
  if (cache_ != nullptr && --entry_->pins == 0) {
    cache_->evictable_.splice(cache_->evictable_.end(), cache_->pinned_, entry_);
  }
}

std::optional<TileCache::Pin> TileCache::pin(const Tile& tile) {
  const auto found = index_.find(&tile);
  if (found == index_.end()) return std::nullopt;
  return Pin(*this, found->second);
}

TileCache::Pin TileCache::insert(Tile& tile, BlockRef block) {
  bytes_ += block->bytes;
  const auto entry = evictable_.insert(evictable_.end(), {&tile, std::move(block)});
  index_.emplace(&tile, entry);
  return {*this, entry};
}

void TileCache::erase(const Tile& tile) {
  const auto found = index_.find(&tile);
  if (found == index_.end()) return;
  assert(found->second->pins == 0);
  bytes_ -= found->second->block->bytes;
  evictable_.erase(found->second);
  index_.erase(found);
}

void TileCache::drop_spoiled() {
  for (auto entry = evictable_.begin(); entry != evictable_.end();) {
    const Entry& candidate = *entry++;
    if (candidate.block->writer.is_spoiled()) erase(*candidate.tile);
  }
}

BlockRef TileCache::block_of(const Tile& tile) const {
  const auto found = index_.find(&tile);
  return found == index_.end() ? nullptr : found->second->block;
}

Tile* TileCache::least_recently_used() const {
  return evictable_.empty() ? nullptr : evictable_.front().tile;
}

Tile* TileCache::least_recently_used(std::int64_t block_bytes) const {
  for (const Entry& entry : evictable_) {
    if (entry.block->bytes == block_bytes) return entry.tile;
  }
  return nullptr;
}

std::int64_t TileCache::bytes_held_for(const Tile& tile) const {
  const auto found = index_.find(&tile);
  return found == index_.end() ? 0 : found->second->block->bytes;
}

std::vector<Tile*> TileCache::tiles_in(const Memory& memory) const {
  std::vector<Tile*> tiles;
  for (const Entry& entry : evictable_) {
    if (entry.block->place.memory == &memory) tiles.push_back(entry.tile);
  }
  return tiles;
}

}  // namespace chunkrun
