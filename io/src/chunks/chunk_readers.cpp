#include "chunks/chunk_readers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/units.hpp>

#include "chunks/chunk_cache.hpp"
#include "chunks/chunk_walk.hpp"

namespace chunkrun {
namespace {

// What the readers of chunks share.
class ChunkReader : public CellReader {
 public:
  explicit ChunkReader(std::unique_ptr<ChunkStore> store)
      : store_(std::move(store)), cell_bytes_(size_of(store_->type)) {}

  bool is_unwritten(const Selection& selection) const override {
    if (store_->is_empty) return true;
    try {
      for (ChunkWalk walk(selection, store_->chunk); const ChunkPart* part = walk.next();) {
        if (store().is_written(part->origin)) return false;
      }
      return true;
    } catch (const ReadFailure&) {
      return false;  // The read will report it.
    }
  }

 protected:
  std::int64_t key_of(const ChunkPart& part) const {
    std::int64_t key = 0;
    for (std::size_t axis = 0; axis < part.origin.size(); ++axis) {
      const std::int64_t side = store_->chunk[axis];
      key = key * ceil_div(store_->sides[axis], side) + part.origin[axis] / side;
    }
    return key;
  }

  // In the store's byte order, as the cells round them are until the read ends.
  void fill(const ChunkPart& part, std::byte* cells) const {
    std::uint64_t bits = store_->fill;
    if (store_->is_swapped) swap_byte_order(reinterpret_cast<std::byte*>(&bits), 1, cell_bytes_);
    fill_cells(part.axes, cell_bytes_, bits, cells + part.to * cell_bytes_);
  }

  const ChunkStore& store() const { return *store_; }
  std::int64_t cell_bytes() const { return cell_bytes_; }

 private:
  std::unique_ptr<ChunkStore> store_;
  std::int64_t cell_bytes_;
};

class PlainChunkReader final : public ChunkReader {
 public:
  using ChunkReader::ChunkReader;

  void read(const Selection& selection, std::byte* cells) override {
    for (ChunkWalk walk(selection, store().chunk); const ChunkPart* part = walk.next();) {
      if (const std::optional<ChunkStore::Address> address = store().address_of(part->origin)) {
        address->file->read(part->axes, address->offset + part->from * cell_bytes(),
                            cells + part->to * cell_bytes());
      } else {
        fill(*part, cells);
      }
    }
    if (store().is_swapped) swap_byte_order(cells, product_of(counts_of(selection)), cell_bytes());
  }
};

// The most chunks that a pass over `wanted` has any reason to keep.
std::int64_t chunks_worth_keeping(const Selection& wanted, const Sides& chunk) {
  Sides counts;
  for (std::size_t axis = 0; axis < chunk.size(); ++axis)
    counts.push_back(chunks_along(wanted[axis], chunk[axis]));
  const std::vector<std::size_t> kept = kept_axes(wanted);
  if (kept.size() < 2) return product_of(counts);
  const std::size_t rows = kept[kept.size() - 2];
  const std::size_t cols = kept.back();
  // A chunk that spans slices is needed again after all that lie along later axes.
  for (std::size_t axis = 0; axis < rows; ++axis) {
    if (counts[axis] < wanted[axis].count) return product_of(counts);
    counts[axis] = 1;
  }
  // Large chunks serve many windows. Small ones are kept only for the tiles beside and below.
  constexpr std::int64_t largest_default_tile = 1024;
  if (std::max(chunk[rows], chunk[cols]) > largest_default_tile) return product_of(counts);
  constexpr std::int64_t one_for_each_thread = 16;
  const std::int64_t all = product_of(counts);
  // Windows may go down the grid before they go across it, and leave a column of chunks half read.
  const std::int64_t beside = 2 * counts[rows];
  counts[rows] = std::min(counts[rows], ceil_div(largest_default_tile, chunk[rows]) + 1);
  return std::min(all, std::max(product_of(counts) + beside, one_for_each_thread));
}

class CachedChunkReader final : public ChunkReader {
 public:
  CachedChunkReader(std::unique_ptr<ChunkStore> chunks, Selection wanted,
                    std::int64_t most_cache_bytes)
      : ChunkReader(std::move(chunks)),
        wanted_(std::move(wanted)),
        chunk_cells_(product_of(store().chunk)),
        cache_(chunk_cells_ * cell_bytes(), chunks_worth_keeping(wanted_, store().chunk),
               most_cache_bytes) {}

  void read(const Selection& selection, std::byte* cells) override {
    // Threads whose tiles share many chunks each decode different ones, and wait only at the end.
    std::vector<ChunkPart> busy;
    for (ChunkWalk walk(selection, store().chunk); const ChunkPart* part = walk.next();) {
      if (!store().is_written(part->origin)) {
        fill(*part, cells);
      } else if (!copy(*part, false, cells)) {
        busy.push_back(*part);
      }
      // A chunk that another thread was decoding is fetched soon after, before it can be evicted.
      constexpr std::size_t most_put_off = 32;
      if (busy.size() < most_put_off) continue;
      copy(busy.front(), true, cells);
      busy.erase(busy.begin());
    }
    for (const ChunkPart& part : busy) copy(part, true, cells);
    if (store().is_swapped) swap_byte_order(cells, product_of(counts_of(selection)), cell_bytes());
  }

  void use_scratch(const std::filesystem::path& folder, const Warn& warn) override {
    cache_.spill_to(spill_ = std::make_shared<ChunkSpill>(folder, warn, cell_bytes()));
  }

  std::int64_t cache_bytes() const override { return cache_.most_bytes(); }
  std::int64_t chunks_decoded() const override { return cache_.decodes(); }

 private:
  bool copy(const ChunkPart& part, bool may_wait, std::byte* cells) {
    std::int64_t cells_in_all = 1;
    for (std::size_t axis = 0; axis < wanted_.size(); ++axis) {
      cells_in_all *= places_before(wanted_[axis], part.origin[axis] + store().chunk[axis]) -
                      places_before(wanted_[axis], part.origin[axis]);
    }
    std::byte* to = cells + part.to * cell_bytes();
    const auto take = [&](const DecodedChunk& chunk) {
      const std::byte* from = chunk.bytes.data();
      if (chunk.is_shuffled)
        return copy_shuffled_cells(part.axes, cell_bytes(), from + part.from, chunk_cells_, to);
      copy_cells(part.axes, cell_bytes(), from + part.from * cell_bytes(), to);
    };
    try {
      const ChunkCache::Outcome outcome = cache_.use(
          {key_of(part), part.cells, cells_in_all, may_wait},
          [&](ByteBuffer& spare, DecodedChunk& chunk) { store().load(part.origin, spare, chunk); },
          std::cref(take));
      if (outcome == ChunkCache::Outcome::is_spilled)
        spill_->file().read(part.axes,
                            spill_->find(key_of(part)).value() + part.from * cell_bytes(), to);
      return outcome != ChunkCache::Outcome::would_wait;
    } catch (const ReadFailure& failure) {
      throw ReadFailure(
          fmt::format("in the chunk at [{}], {}", fmt::join(part.origin, ", "), failure.what()));
    }
  }

  Selection wanted_;
  std::int64_t chunk_cells_;
  ChunkCache cache_;
  std::shared_ptr<ChunkSpill> spill_;
};

}  // namespace

std::unique_ptr<CellReader> cached_chunk_reader(std::unique_ptr<ChunkStore> store,
                                                const Selection& wanted,
                                                std::int64_t most_cache_bytes) {
  return std::make_unique<CachedChunkReader>(std::move(store), wanted, most_cache_bytes);
}

std::unique_ptr<CellReader> plain_chunk_reader(std::unique_ptr<ChunkStore> store) {
  return std::make_unique<PlainChunkReader>(std::move(store));
}

// A tile must take enough of a chunk to be worth a search and a system call of its own.
bool is_better_read_in_parts(const Sides& chunk, std::int64_t chunk_bytes,
                             std::int64_t most_cache_bytes) {
  if (chunk.empty() || chunk_bytes > std::max(most_cache_bytes / 4, mebibyte)) return true;
  const std::size_t grid_axes = std::min<std::size_t>(2, chunk.size());
  const Sides plane(chunk.end() - static_cast<std::ptrdiff_t>(grid_axes), chunk.end());
  return plane.back() >= 32 && chunk_bytes / product_of(chunk) * product_of(plane) >= 4 * kibibyte;
}

}  // namespace chunkrun
