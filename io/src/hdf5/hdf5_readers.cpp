#include "hdf5/hdf5_readers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chunkrun/core/units.hpp>

#include "chunks/chunk_cache.hpp"
#include "chunks/chunk_walk.hpp"
#include "libhdf5/hdf5_storage.hpp"

namespace chunkrun::hdf5 {
namespace {

void fill_cells(std::vector<CopyAxis> axes, std::int64_t cell_bytes, std::uint64_t bits,
                std::byte* cells) {
  for (CopyAxis& axis : axes) axis.from = 0;
  copy_cells(axes, cell_bytes, reinterpret_cast<const std::byte*>(&bits), cells);
}

// Leaves everything to libhdf5, one thread at a time.
class LibraryReader final : public CellReader {
 public:
  explicit LibraryReader(Storage storage)
      : storage_(std::move(storage)), is_unallocated_(storage_.is_unallocated()) {}

  void read(const Selection& selection, std::byte* cells) override {
    const Sides counts = counts_of(selection);
    // libhdf5 leaves the cells alone where nothing was written, if the file says never to fill.
    fill_cells({{product_of(counts)}}, size_of(storage_.type), storage_.fill, cells);
    if (!is_unallocated_) locked([&] { storage_.read(selection, counts, cells); });
  }

  bool is_unwritten(const Selection& /*selection*/) const override { return is_unallocated_; }

 private:
  Storage storage_;
  bool is_unallocated_;
};

class ContiguousReader final : public CellReader {
 public:
  ContiguousReader(Storage storage, std::unique_ptr<CellFile> file, std::int64_t address)
      : storage_(std::move(storage)), file_(std::move(file)), address_(address) {}

  void read(const Selection& selection, std::byte* cells) override {
    ChunkWalk as_one_chunk(selection, storage_.sides);
    const ChunkPart& part = *as_one_chunk.next();
    file_->read(part.axes, address_ + part.from * size_of(storage_.type), cells);
    if (storage_.is_swapped) swap_byte_order(cells, part.cells, size_of(storage_.type));
  }

 private:
  Storage storage_;
  std::unique_ptr<CellFile> file_;
  std::int64_t address_;
};

// What the readers of chunks share.
class ChunkReader : public CellReader {
 public:
  ChunkReader(Storage storage, std::optional<std::int64_t> written)
      : storage_(std::move(storage)),
        cell_bytes_(size_of(storage_.type)),
        written_(written),
        counts_(storage_.chunk_counts()),
        has_unwritten_(written != product_of(counts_)) {}

  bool is_unwritten(const Selection& selection) const override {
    if (!has_unwritten_ || written_ == 0) return has_unwritten_;
    try {
      for (ChunkWalk walk(selection, storage_.chunk); const ChunkPart* part = walk.next();) {
        if (is_written(*part)) return false;
      }
      return true;
    } catch (const ReadFailure&) {
      return false;  // The read will report it.
    }
  }

 protected:
  bool is_written(const ChunkPart& part) const {
    return !has_unwritten_ || locked([&] { return storage_.stored_bytes(part.origin) > 0; });
  }

  std::int64_t key_of(const ChunkPart& part) const {
    std::int64_t key = 0;
    for (std::size_t axis = 0; axis < counts_.size(); ++axis)
      key = key * counts_[axis] + part.origin[axis] / storage_.chunk[axis];
    return key;
  }

  // In the file's byte order if `is_swapped`, as the cells round them then are.
  void fill(const ChunkPart& part, bool is_swapped, std::byte* cells) const {
    std::uint64_t bits = storage_.fill;
    if (is_swapped) swap_byte_order(reinterpret_cast<std::byte*>(&bits), 1, cell_bytes_);
    fill_cells(part.axes, cell_bytes_, bits, cells + part.to * cell_bytes_);
  }

  const Storage& storage() const { return storage_; }
  std::int64_t cell_bytes() const { return cell_bytes_; }

 private:
  Storage storage_;
  std::int64_t cell_bytes_;
  std::optional<std::int64_t> written_;
  Sides counts_;
  bool has_unwritten_;  // Or may have, if they were not counted.
};

// Reads just the wanted parts of unfiltered chunks, straight from the file.
class PlainChunkReader final : public ChunkReader {
 public:
  PlainChunkReader(Storage storage, std::optional<std::int64_t> written,
                   std::unique_ptr<CellFile> file)
      : ChunkReader(std::move(storage), written), file_(std::move(file)) {}

  void read(const Selection& selection, std::byte* cells) override {
    for (ChunkWalk walk(selection, storage().chunk); const ChunkPart* part = walk.next();) {
      if (const std::optional<std::int64_t> address = address_of(*part)) {
        file_->read(part->axes, *address + part->from * cell_bytes(),
                    cells + part->to * cell_bytes());
      } else {
        fill(*part, storage().is_swapped, cells);
      }
    }
    if (storage().is_swapped)
      swap_byte_order(cells, product_of(counts_of(selection)), cell_bytes());
  }

 private:
  std::optional<std::int64_t> address_of(const ChunkPart& part) {
    std::unique_lock lock(mutex_);
    if (const auto known = addresses_.find(key_of(part)); known != addresses_.end())
      return known->second;
    lock.unlock();
    if (!is_written(part)) return std::nullopt;
    const auto address = locked([&] { return storage().address_of(part.origin); });
    if (!address) throw ReadFailure("a chunk has no address");
    lock.lock();
    return addresses_[key_of(part)] = *address;
  }

  std::unique_ptr<CellFile> file_;
  std::mutex mutex_;
  std::unordered_map<std::int64_t, std::int64_t> addresses_;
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

// Reads whole chunks through a cache. The lock is held only to fetch them, unless they have a
// filter or a type that needs libhdf5.
class CachedChunkReader final : public ChunkReader {
 public:
  CachedChunkReader(Storage stored, std::optional<std::int64_t> written, bool decodes_itself,
                    Selection wanted, std::int64_t most_cache_bytes)
      : ChunkReader(std::move(stored), written),
        decodes_itself_(decodes_itself),
        wanted_(std::move(wanted)),
        chunk_cells_(product_of(storage().chunk)),
        cache_(chunk_cells_ * cell_bytes(), chunks_worth_keeping(wanted_, storage().chunk),
               most_cache_bytes) {}

  void read(const Selection& selection, std::byte* cells) override {
    const bool is_swapped = decodes_itself_ && storage().is_swapped;
    // Threads whose tiles share many chunks each decode different ones, and wait only at the end.
    std::vector<ChunkPart> busy;
    for (ChunkWalk walk(selection, storage().chunk); const ChunkPart* part = walk.next();) {
      if (!is_written(*part)) {
        fill(*part, is_swapped, cells);
      } else if (!copy(*part, false, cells)) {
        busy.push_back(*part);
      }
      // Coming back soon finds them before they are evicted.
      constexpr std::size_t most_put_off = 32;
      if (busy.size() < most_put_off) continue;
      copy(busy.front(), true, cells);
      busy.erase(busy.begin());
    }
    for (const ChunkPart& part : busy) copy(part, true, cells);
    if (is_swapped) swap_byte_order(cells, product_of(counts_of(selection)), cell_bytes());
  }

  std::int64_t cache_bytes() const override { return cache_.most_bytes(); }
  std::int64_t chunks_decoded() const override { return cache_.decodes(); }

 private:
  bool copy(const ChunkPart& part, bool may_wait, std::byte* cells) {
    std::int64_t cells_in_all = 1;
    for (std::size_t axis = 0; axis < wanted_.size(); ++axis) {
      cells_in_all *= places_before(wanted_[axis], part.origin[axis] + storage().chunk[axis]) -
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
      return cache_.use(
          {key_of(part), part.cells, cells_in_all, may_wait},
          [&](ByteBuffer& spare, DecodedChunk& chunk) { decode(part.origin, spare, chunk); },
          std::cref(take));
    } catch (const ReadFailure& failure) {
      throw ReadFailure(
          fmt::format("in the chunk at [{}], {}", fmt::join(part.origin, ", "), failure.what()));
    }
  }

  void decode(const Sides& origin, ByteBuffer& spare, DecodedChunk& chunk) const {
    const auto bytes = static_cast<std::size_t>(chunk_cells_ * cell_bytes());
    if (!decodes_itself_) {
      Selection inside;
      for (std::size_t axis = 0; axis < origin.size(); ++axis) {
        inside.push_back(
            {origin[axis], std::min(storage().chunk[axis], storage().sides[axis] - origin[axis])});
      }
      chunk.bytes.resize(bytes);
      return locked([&] { storage().read(inside, storage().chunk, chunk.bytes.data()); });
    }
    const std::uint32_t skipped = locked([&] {
      const std::size_t stored = storage().stored_bytes(origin);
      if (stored > 2 * bytes + mebibyte) throw ReadFailure("its stored size is impossible");
      spare.resize(stored);
      return storage().read_stored(origin, spare.bytes());
    });
    decode_chunk(storage().filters, skipped, static_cast<std::size_t>(cell_bytes()), bytes, spare,
                 chunk);
  }

  bool decodes_itself_;
  Selection wanted_;
  std::int64_t chunk_cells_;
  ChunkCache cache_;
};

std::unique_ptr<CellReader> open_chunk_reader(Storage storage, const std::string& label,
                                              const Selection& wanted,
                                              std::int64_t most_cache_bytes) {
  const std::int64_t chunk_bytes = storage.chunk_bytes();
  if (!storage.filters.empty()) {
    constexpr std::int64_t under_any_budget = 64 * mebibyte;
    require_chunk_within(chunk_bytes, std::max(most_cache_bytes, under_any_budget), label,
                         "The inputs share a quarter of --host-memory for that, up to 2 GiB.");
  }
  const std::optional<std::int64_t> written = storage.written_chunks();
  if (storage.filters.empty()) {
    // For each chunk in the file, finding one takes about as long as copying this many bytes.
    constexpr std::int64_t search_cost = 128;
    if (storage.is_plain && written && *written <= chunk_bytes / search_cost &&
        storage.has_reliable_addresses()) {
      if (auto file = storage.open_cell_file())
        return std::make_unique<PlainChunkReader>(std::move(storage), written, std::move(file));
    }
    // libhdf5 can read part of an unfiltered chunk.
    if (chunk_bytes > std::max(most_cache_bytes / 4, mebibyte))
      return std::make_unique<LibraryReader>(std::move(storage));
  }
  const bool decodes_itself =
      storage.is_plain && std::all_of(storage.filters.begin(), storage.filters.end(), can_undo);
  if (!decodes_itself) require_filters(storage.filters, label);
  return std::make_unique<CachedChunkReader>(std::move(storage), written, decodes_itself, wanted,
                                             most_cache_bytes);
}

}  // namespace

std::unique_ptr<CellReader> open_reader(hid_t dataset, const Variable& variable,
                                        const Selection& wanted, std::int64_t most_cache_bytes) {
  Storage storage(dataset, *variable.type);
  if (!storage.chunk.empty())
    return open_chunk_reader(std::move(storage), variable.label, wanted, most_cache_bytes);
  if (const auto address = storage.contiguous_address(); address && storage.is_plain) {
    if (auto file = storage.open_cell_file())
      return std::make_unique<ContiguousReader>(std::move(storage), std::move(file), *address);
  }
  return std::make_unique<LibraryReader>(std::move(storage));
}

}  // namespace chunkrun::hdf5
