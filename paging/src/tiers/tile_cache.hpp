#pragma once

#include <list>
#include <unordered_map>
#include <utility>

#include "tiers/tile.hpp"

namespace chunkrun {

/// Which tiles a tier holds, from the least recently used to the most.
class TileCache {
  struct Entry {
    Tile* tile;
    BlockRef block;
    int pins = 0;
  };
  using Entries = std::list<Entry>;

 public:
  /// Keeps a tile from being evicted. It must not outlive the tile.
  class Pin {
   public:
    Pin(Pin&& other) noexcept
        : cache_(std::exchange(other.cache_, nullptr)), entry_(other.entry_) {}
    Pin& operator=(Pin&&) = delete;
    ~Pin();

    Block& block() const { return *entry_->block; }
    const BlockRef& shared_block() const { return entry_->block; }

   private:
    friend class TileCache;
    Pin(TileCache& cache, Entries::iterator entry);

    TileCache* cache_;
    Entries::iterator entry_;
  };

  /// Pins the tile, if it is here.
  std::optional<Pin> pin(const Tile& tile);
  Pin insert(Tile& tile, BlockRef block);
  /// Removes the tile if it is here. It must not be pinned.
  void erase(const Tile& tile);

  /// The tile's block, or null. Looking does not count as a use.
  BlockRef block_of(const Tile& tile) const;
  /// The next tile to evict, or null if all are pinned.
  Tile* least_recently_used() const;
  /// The same among those whose blocks have that size.
  Tile* least_recently_used(std::int64_t block_bytes) const;
  /// The size of the tile's block, or 0.
  std::int64_t bytes_held_for(const Tile& tile) const;
  /// The unpinned tiles whose blocks are in `memory`.
  std::vector<Tile*> tiles_in(const Memory& memory) const;
  /// Removes the tiles whose blocks were never validly written. None may be pinned.
  void drop_spoiled();

  std::int64_t bytes() const { return bytes_; }

 private:
  Entries evictable_;
  Entries pinned_;
  std::unordered_map<const Tile*, Entries::iterator> index_;
  std::int64_t bytes_ = 0;
};

}  // namespace chunkrun
