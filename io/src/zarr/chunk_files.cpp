#include "zarr/chunk_files.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <cstring>
#include <list>
#include <mutex>

namespace chunkrun::zarr {
namespace {

void fetch(const ChunkFile& chunks, std::size_t entry, std::int64_t decoded_bytes,
           ByteBuffer& stored) {
  const Extent extent = chunks.index[entry];
  require_possible_size(extent, decoded_bytes);
  stored.resize(static_cast<std::size_t>(extent.size));
  chunks.file->read_bytes(extent.offset, extent.size, stored.data());
}

class StoredChunks final : public ChunkStore {
 public:
  StoredChunks(std::shared_ptr<const Folder> folder, std::string path, ArrayFormat array)
      : folder_(std::move(folder)), path_(std::move(path)), array_(std::move(array)) {
    type = *array_.type;
    sides = array_.sides;
    chunk = array_.chunk;
    fill = array_.fill.value_or(0);
    is_swapped = array_.is_swapped;
    is_empty = !folder_->may_have_chunks(path_);
  }

  bool is_written(const Sides& origin) const override {
    const ChunkPlace place = array_.place_of(origin);
    if (!array_.shard) return folder_->has(key_in(path_, place.key));
    const auto shard = file_of(place);
    return shard && shard->index[place.entry];
  }

  std::optional<Address> address_of(const Sides& origin) const override {
    const ChunkPlace place = array_.place_of(origin);
    const auto chunks = file_of(place);
    if (!chunks || !chunks->index[place.entry]) return std::nullopt;
    const Extent extent = chunks->index[place.entry];
    if (extent.size == array_.chunk_bytes()) return Address{chunks->file, extent.offset};
    throw ReadFailure(fmt::format("{} has a chunk of {} bytes and not {}",
                                  quote(key_in(path_, place.key)), extent.size,
                                  array_.chunk_bytes()));
  }

  void load(const Sides& origin, ByteBuffer& spare, DecodedChunk& result) const override {
    const ChunkPlace place = array_.place_of(origin);
    const auto chunks = file_of(place);
    const auto bytes = static_cast<std::size_t>(array_.chunk_bytes());
    try {
      if (!chunks) throw ReadFailure("it was removed while it was being read");
      fetch(*chunks, place.entry, array_.chunk_bytes(), spare);
      // Only cells in the array's order can be unshuffled as they are copied out.
      decode_chunk(array_.filters, 0,
                   array_.is_transposed() ? 0 : static_cast<std::size_t>(array_.cell_bytes), bytes,
                   spare, result);
    } catch (const ReadFailure& failure) {
      throw ReadFailure(
          fmt::format("from {}, {}", quote(key_in(path_, place.key)), failure.what()));
    }
    if (!array_.is_transposed()) return;
    spare.resize(bytes);
    array_.transpose(result.bytes.data(), spare.data(), false);
    std::swap(spare, result.bytes);
  }

 private:
  // A few shards stay open, with their indexes. So does the knowledge that one is absent.
  std::shared_ptr<const ChunkFile> file_of(const ChunkPlace& place) const {
    if (!array_.shard) return open_chunk_file(*folder_, array_, key_in(path_, place.key));
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(shards_, place.key, &Shards::value_type::first);
    if (found != shards_.end()) {
      shards_.splice(shards_.begin(), shards_, found);
    } else {
      const std::int64_t most =
          std::clamp<std::int64_t>(4 * mebibyte / index_bytes_of(array_), 1, 8);
      if (std::ssize(shards_) == most) shards_.pop_back();
      shards_.emplace_front(place.key, open_chunk_file(*folder_, array_, key_in(path_, place.key)));
    }
    return shards_.front().second;
  }

  using Shards = std::list<std::pair<std::string, std::shared_ptr<const ChunkFile>>>;

  std::shared_ptr<const Folder> folder_;
  std::string path_;
  ArrayFormat array_;
  mutable std::mutex mutex_;
  mutable Shards shards_;
};

// Chunks that have been removed would otherwise read as the fill value.
class StampedReader final : public CellReader {
 public:
  StampedReader(std::unique_ptr<CellReader> reader, std::shared_ptr<const Folder> folder)
      : reader_(std::move(reader)), folder_(std::move(folder)) {}

  void read(const Selection& selection, std::byte* cells) override {
    reader_->read(selection, cells);
    folder_->require_unchanged();
  }
  bool is_unwritten(const Selection& selection) const override {
    return reader_->is_unwritten(selection);
  }
  void use_scratch(const std::filesystem::path& folder, const Warn& warn) override {
    reader_->use_scratch(folder, warn);
  }
  std::int64_t cache_bytes() const override { return reader_->cache_bytes(); }
  std::int64_t chunks_decoded() const override { return reader_->chunks_decoded(); }

 private:
  std::unique_ptr<CellReader> reader_;
  std::shared_ptr<const Folder> folder_;
};

// A count, and then each string after its length.
std::vector<std::string> strings_of_any_length(std::string_view bytes) {
  const auto take = [&](std::size_t count) {
    if (count > bytes.size()) throw ReadFailure("its strings are cut short");
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  const auto take_number = [&] {
    std::uint32_t number = 0;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  };
  std::vector<std::string> strings;
  for (std::uint32_t left = take_number(); left > 0; --left)
    strings.emplace_back(take(take_number()));
  return strings;
}

std::vector<std::string> strings_in(std::span<std::byte> bytes, const ArrayFormat& array) try {
  const std::string_view characters(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const auto length = static_cast<std::size_t>(array.cell_bytes);
  if (array.text == ArrayFormat::Text::utf8_of_any_length) return strings_of_any_length(characters);
  if (array.text == ArrayFormat::Text::bytes) return strings_of(characters, length);
  if (array.is_swapped) swap_byte_order(bytes.data(), std::ssize(bytes) / 4, 4);
  std::vector<std::string> strings;
  for (std::size_t start = 0; start + length <= bytes.size(); start += length) {
    std::u32string text(length / 4, 0);
    std::memcpy(text.data(), &bytes[start], length);
    strings.push_back(std::filesystem::path(text.substr(0, text.find(U'\0'))).string());
  }
  return strings;
} catch (const std::filesystem::filesystem_error&) {
  throw ReadFailure("its strings are not valid UTF-32");
}

}  // namespace

void require_possible_size(Extent extent, std::int64_t decoded_bytes) {
  if (extent.size < 1 || extent.size / 2 > decoded_bytes + mebibyte)
    throw ReadFailure(fmt::format("a stored size of {} bytes is impossible", extent.size));
}

std::shared_ptr<const ChunkFile> open_chunk_file(const Folder& folder, const ArrayFormat& array,
                                                 const std::string& key) {
  std::optional<Folder::File> opened = folder.open(key);
  if (!opened) return nullptr;
  const std::int64_t size = opened->size;
  ChunkFile chunks{std::make_shared<CellFile>(std::move(opened->descriptor), array.cell_bytes),
                   {{0, size}}};
  try {
    if (array.shard) {
      std::vector<std::byte> bytes(static_cast<std::size_t>(std::min(size, index_bytes_of(array))));
      chunks.file->read_bytes(array.shard->has_index_first ? 0 : size - std::ssize(bytes),
                              std::ssize(bytes), bytes.data());
      chunks.index = decode_index(bytes, array, size);
    }
  } catch (const ReadFailure& failure) {
    throw ReadFailure(fmt::format("in the shard {}, {}", quote(key), failure.what()));
  }
  return std::make_shared<const ChunkFile>(std::move(chunks));
}

std::unique_ptr<CellReader> open_reader(std::shared_ptr<const Folder> folder,
                                        const std::string& path, const ArrayFormat& array,
                                        const Selection& wanted, std::int64_t most_cache_bytes) {
  auto chunks = std::make_unique<StoredChunks>(folder, path, array);
  const bool is_plain = array.filters.empty() && !array.is_transposed() &&
                        is_better_read_in_parts(array.chunk, array.chunk_bytes(), most_cache_bytes);
  return std::make_unique<StampedReader>(
      is_plain ? plain_chunk_reader(std::move(chunks))
               : cached_chunk_reader(std::move(chunks), wanted, most_cache_bytes),
      std::move(folder));
}

std::vector<std::string> read_texts(const Folder& folder, const std::string& path,
                                    const ArrayFormat& array) {
  constexpr std::int64_t most_bytes = 32 * mebibyte;
  constexpr std::int64_t most_strings = 1 << 20;
  const std::int64_t count = product_of(array.sides);
  const std::int64_t in_chunk = product_of(array.chunk);
  if (array.sides.size() > 1 || count > most_strings) throw ReadFailure("it has too many strings");
  std::vector<std::string> all;
  std::int64_t bytes_left = most_bytes;
  for (std::int64_t first = 0; first < count; first += in_chunk) {
    const ChunkPlace place = array.place_of(Sides(array.sides.size(), first));
    const auto chunks = open_chunk_file(folder, array, key_in(path, place.key));
    if (chunks && chunks->index[place.entry]) {
      ByteBuffer stored;
      DecodedChunk decoded;
      fetch(*chunks, place.entry, most_bytes, stored);
      undo_filters(array.filters, 0, 0, most_bytes, stored, decoded);
      if ((bytes_left -= std::ssize(decoded.bytes.bytes())) < 0)
        throw ReadFailure("its strings are too long");
      std::vector<std::string> strings = strings_in(decoded.bytes.bytes(), array);
      if (std::ssize(strings) != in_chunk)
        throw ReadFailure("a chunk has the wrong number of strings");
      std::ranges::move(strings, std::back_inserter(all));
    }
    all.resize(static_cast<std::size_t>(std::min(count, first + in_chunk)));
  }
  return all;
}

}  // namespace chunkrun::zarr
