#include "chunks/chunk_decoder.hpp"

#include <blosc.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <climits>
#include <cstring>

#include "dataset/input_file.hpp"

extern "C" {
#include <lzf.h>
}

namespace chunkrun {
namespace {

// HDF5's variant: big-endian words, and sums from 1 to 65535 unless every word is 0.
std::uint32_t fletcher32_of(const std::byte* bytes, std::size_t size) {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  const auto reduced = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; };
  const auto at = [&](std::size_t i) { return std::to_integer<std::uint64_t>(bytes[i]); };
  constexpr std::size_t without_overflow = 1 << 20;
  for (std::size_t first = 0; first < size; first += without_overflow) {
    const std::size_t end = std::min(size, first + without_overflow);
    for (std::size_t i = first; i + 1 < end; i += 2) high += low += at(i) << 8 | at(i + 1);
    if (end % 2 == 1) high += low += at(end - 1) << 8;
    low = reduced(low);
    high = reduced(high);
  }
  return static_cast<std::uint32_t>(high << 16 | low);
}

void verify_checksum(FilterKind kind, ByteBuffer& buffer) {
  if (buffer.size() < 4) throw ReadFailure("it has no checksum");
  const std::size_t size = buffer.size() - 4;
  std::uint32_t stored = 0;
  for (std::size_t i = 0; i < 4; ++i)
    stored |= std::to_integer<std::uint32_t>(buffer.data()[size + i]) << (8 * i);
  const std::uint32_t sum = checksum_of(kind, buffer.bytes().first(size));
  // Before 1.6.3, libhdf5 swapped the bytes of each half.
  const std::uint32_t swapped = (sum & 0x00ff00ff) << 8 | (sum >> 8 & 0x00ff00ff);
  if (stored != sum && (stored != swapped || kind != FilterKind::fletcher32))
    throw ReadFailure("its checksum is wrong");
  buffer.resize(size);
}

std::size_t shuffled_size(const ChunkFilter& filter) {
  return filter.parameters.empty() ? 1 : std::max(filter.parameters.front(), 1U);
}

void unshuffle(const ByteBuffer& from, std::size_t size, ByteBuffer& to) {
  to.resize(from.size());
  const std::size_t count = from.size() / size;
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < size; ++byte)
      to.data()[i * size + byte] = from.data()[byte * count + i];
  }
  std::memcpy(to.data() + count * size, from.data() + count * size, from.size() - count * size);
}

}  // namespace

std::size_t decompress(FilterKind codec, std::span<const std::byte> from, std::span<std::byte> to) {
  if (from.empty()) return 0;
  if (codec == FilterKind::zstd) {
    const std::size_t size = ZSTD_decompress(to.data(), to.size(), from.data(), from.size());
    return ZSTD_isError(size) != 0 ? 0 : size;
  }
  if (codec == FilterKind::blosc) {
    std::size_t size = 0;
    if (blosc_cbuffer_validate(from.data(), from.size(), &size) != 0 || size > to.size()) return 0;
    return blosc_decompress_ctx(from.data(), to.data(), size, 1) == static_cast<int>(size) ? size
                                                                                           : 0;
  }
  if (codec == FilterKind::lzf) {
    return lzf_decompress(from.data(), static_cast<unsigned>(from.size()), to.data(),
                          static_cast<unsigned>(std::min<std::size_t>(to.size(), UINT_MAX)));
  }
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  std::size_t size = 0;
  const auto inflate =
      codec == FilterKind::zlib ? libdeflate_zlib_decompress : libdeflate_gzip_decompress;
  const libdeflate_result result =
      inflate(inflater.get(), from.data(), from.size(), to.data(), to.size(), &size);
  return result == LIBDEFLATE_SUCCESS ? size : 0;
}

std::uint32_t checksum_of(FilterKind kind, std::span<const std::byte> bytes) {
  if (kind == FilterKind::fletcher32) return fletcher32_of(bytes.data(), bytes.size());
  boost::crc_optimal<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true> castagnoli;
  castagnoli.process_bytes(bytes.data(), bytes.size());
  return castagnoli.checksum();
}

void undo_filters(const ChunkFilters& filters, std::uint32_t skipped, std::size_t cell_bytes,
                  std::size_t room, ByteBuffer& stored, DecodedChunk& chunk) {
  ByteBuffer* current = &stored;
  ByteBuffer* spare = &chunk.bytes;
  chunk.is_shuffled = false;
  for (std::size_t place = filters.size(); place-- > 0;) {
    const ChunkFilter& filter = filters[place];
    if ((skipped >> place & 1) != 0) continue;
    if (filter.kind == FilterKind::fletcher32 || filter.kind == FilterKind::crc32c) {
      verify_checksum(filter.kind, *current);
    } else if (filter.kind == FilterKind::shuffle && place == 0 &&
               shuffled_size(filter) == cell_bytes) {
      chunk.is_shuffled = true;
    } else if (filter.kind == FilterKind::shuffle) {
      unshuffle(*current, shuffled_size(filter), *spare);
      std::swap(current, spare);
    } else {
      spare->resize(room);
      const std::size_t size = decompress(filter.kind, current->bytes(), spare->bytes());
      if (size == 0) throw ReadFailure(fmt::format("it is not valid {} data", filter.name));
      spare->resize(size);
      std::swap(current, spare);
    }
  }
  if (current == &stored) std::swap(stored, chunk.bytes);
}

void decode_chunk(const ChunkFilters& filters, std::uint32_t skipped, std::size_t cell_bytes,
                  std::size_t chunk_bytes, ByteBuffer& stored, DecodedChunk& chunk) {
  // An earlier filter may have added a checksum, or failed to make the cells any smaller.
  undo_filters(filters, skipped, cell_bytes, chunk_bytes + chunk_bytes / 16 + 128, stored, chunk);
  if (chunk.bytes.size() != chunk_bytes)
    throw ReadFailure(fmt::format("it holds {} bytes and not {}", chunk.bytes.size(), chunk_bytes));
}

}  // namespace chunkrun
