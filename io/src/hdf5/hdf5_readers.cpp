#include "hdf5/hdf5_readers.hpp"

#include <algorithm>
#include <chunkrun/core/units.hpp>

#include "chunks/chunk_readers.hpp"
#include "chunks/chunk_walk.hpp"
#include "libhdf5/hdf5_storage.hpp"

namespace chunkrun::hdf5 {
namespace {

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

// The lock is held only to find a chunk, unless it has a filter or a type that needs libhdf5.
class Hdf5Chunks final : public ChunkStore {
 public:
  // With no `file`, libhdf5 reads and decodes the chunks.
  Hdf5Chunks(Storage storage, std::optional<std::int64_t> written, std::shared_ptr<CellFile> file)
      : storage_(std::move(storage)),
        are_all_written_(written == product_of(storage_.chunk_counts())),
        file_(std::move(file)) {
    type = storage_.type;
    sides = storage_.sides;
    chunk = storage_.chunk;
    fill = storage_.fill;
    is_swapped = file_ && storage_.is_swapped;
    is_empty = written == 0;
  }

  bool is_written(const Sides& origin) const override {
    return are_all_written_ || locked([&] { return storage_.stored_bytes(origin) > 0; });
  }

  std::optional<Address> address_of(const Sides& origin) const override {
    const std::optional<StoredChunk> stored = locked([&] { return storage_.find(origin); });
    if (stored && stored->extent.size != product_of(chunk) * size_of(type))
      throw ReadFailure("a chunk's stored size is not that of its cells");
    return stored ? std::optional(Address{file_, stored->extent.offset}) : std::nullopt;
  }

  void load(const Sides& origin, ByteBuffer& spare, DecodedChunk& result) const override {
    const auto cell_bytes = static_cast<std::size_t>(size_of(type));
    const std::size_t bytes = static_cast<std::size_t>(product_of(chunk)) * cell_bytes;
    if (!file_) {
      Selection inside;
      for (std::size_t axis = 0; axis < origin.size(); ++axis)
        inside.push_back({origin[axis], std::min(chunk[axis], sides[axis] - origin[axis])});
      result.bytes.resize(bytes);
      return locked([&] { storage_.read(inside, chunk, result.bytes.data()); });
    }
    const StoredChunk stored =
        locked([&] { return storage_.find(origin); }).value_or(StoredChunk{});
    const auto size = static_cast<std::size_t>(stored.extent.size);
    if (size == 0 || size > 2 * bytes + mebibyte)
      throw ReadFailure("its stored size is impossible");
    spare.resize(size);
    file_->read_bytes(stored.extent.offset, stored.extent.size, spare.data());
    decode_chunk(storage_.filters, stored.skipped, cell_bytes, bytes, spare, result);
  }

 private:
  Storage storage_;
  bool are_all_written_;
  std::shared_ptr<CellFile> file_;
};

std::unique_ptr<CellReader> open_chunk_reader(hid_t dataset, Storage storage,
                                              const std::string& label, const Selection& wanted,
                                              std::int64_t most_cache_bytes) {
  const std::int64_t chunk_bytes = storage.chunk_bytes();
  if (!storage.filters.empty()) {
    constexpr std::int64_t under_any_budget = 64 * mebibyte;
    require_chunk_within(chunk_bytes, std::max(most_cache_bytes, under_any_budget), label,
                         "The inputs share a quarter of the host's budget for that, up to 2 GiB.");
  }
  const std::optional<std::int64_t> written = storage.written_chunks();
  const bool decodes_itself =
      storage.is_plain && tells_addresses(dataset) &&
      std::ranges::count(storage.filters, FilterKind::other, &ChunkFilter::kind) == 0;
  const std::shared_ptr<CellFile> file = decodes_itself ? storage.open_cell_file() : nullptr;
  if (storage.filters.empty()) {
    if (file && is_better_read_in_parts(storage.chunk, chunk_bytes, most_cache_bytes))
      return plain_chunk_reader(std::make_unique<Hdf5Chunks>(std::move(storage), written, file));
    // libhdf5 can read part of an unfiltered chunk.
    if (chunk_bytes > std::max(most_cache_bytes / 4, mebibyte))
      return std::make_unique<LibraryReader>(std::move(storage));
  }
  if (!decodes_itself) require_filters(dataset, label);
  return cached_chunk_reader(std::make_unique<Hdf5Chunks>(std::move(storage), written, file),
                             wanted, most_cache_bytes);
}

}  // namespace

std::unique_ptr<CellReader> open_reader(hid_t dataset, const Variable& variable,
                                        const Selection& wanted, std::int64_t most_cache_bytes) {
  Storage storage(dataset, *variable.type);
  if (!storage.chunk.empty())
    return open_chunk_reader(dataset, std::move(storage), variable.label, wanted, most_cache_bytes);
  if (const auto address = storage.contiguous_address(); address && storage.is_plain) {
    if (auto file = storage.open_cell_file())
      return std::make_unique<ContiguousReader>(std::move(storage), std::move(file), *address);
  }
  return std::make_unique<LibraryReader>(std::move(storage));
}

}  // namespace chunkrun::hdf5
