#include "chunks/chunk_encoder.hpp"

#include <blosc.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <cstring>

extern "C" {
#include <lzf.h>
}

#include "chunks/chunk_decoder.hpp"
#include "dataset/input_file.hpp"

namespace chunkrun {
namespace {

// Users know gzip's levels as zlib's. libdeflate reaches the sizes of the low ones at lower levels
// of its own, which are up to twice as fast on shuffled floats.
int effort_for(unsigned level) {
  constexpr std::array efforts{0, 1, 1, 2, 2, 4, 6, 7, 8, 9};
  return efforts.at(level < efforts.size() ? level : 6);
}

// `width` is a constant for the usual sizes, so that the compiler can vectorise the loop.
template <class Width>
void shuffle_cells(const std::byte* __restrict cells, std::size_t count, Width width,
                   std::byte* __restrict planes) {
  for (std::size_t cell = 0; cell < count; ++cell) {
    for (std::size_t byte = 0; byte < width; ++byte)
      planes[byte * count + cell] = cells[cell * width + byte];
  }
}

void split_into_planes(std::span<const std::byte> cells, std::size_t width, std::byte* planes) {
  const std::size_t count = cells.size() / width;
  const auto with = [&](auto size) { shuffle_cells(cells.data(), count, size, planes); };
  switch (width) {
    case 2: with(std::integral_constant<std::size_t, 2>()); break;
    case 4: with(std::integral_constant<std::size_t, 4>()); break;
    case 8: with(std::integral_constant<std::size_t, 8>()); break;
    default: with(width);
  }
  std::ranges::copy(cells.subspan(count * width), planes + count * width);
}

std::size_t pack_blosc(const ChunkFilter& filter, std::span<const std::byte> from, ByteBuffer& to) {
  to.resize(from.size() + BLOSC_MAX_OVERHEAD);
  // Blosc's own choice of block is too small for zstd to do well.
  const std::size_t block = filter.compressor == "zstd" ? 1 << 20 : 0;
  const int size = blosc_compress_ctx(
      static_cast<int>(filter.parameter(0, 5)), static_cast<int>(filter.parameter(1, 0)),
      std::max(filter.parameter(2, 1), 1U), from.size(), from.data(), to.data(), to.size(),
      filter.compressor.c_str(), block, 1);
  return static_cast<std::size_t>(std::max(size, 0));
}

}  // namespace

bool can_encode(const ChunkFilter& filter) {
  if (filter.kind != FilterKind::blosc) return filter.kind != FilterKind::other;
  return filter.parameter(0, 0) <= 9 && blosc_compname_to_compcode(filter.compressor.c_str()) >= 0;
}

void ChunkEncoder::Free::operator()(libdeflate_compressor* compressor) const {
  libdeflate_free_compressor(compressor);
}

void ChunkEncoder::Free::operator()(ZSTD_CCtx_s* compressor) const {
  ZSTD_freeCCtx(compressor);
}

std::span<const std::byte> ChunkEncoder::encode(std::span<const std::byte> cells,
                                                const ChunkFilters& filters) {
  for (std::size_t place = 0; place < filters.size(); ++place) {
    ByteBuffer& result = buffers_.at(place % 2);
    const std::size_t size = apply(filters[place], cells, result);
    if (size == 0) throw IoError(fmt::format("{} could not encode a chunk.", filters[place].name));
    cells = result.bytes().first(size);
  }
  return cells;
}

std::size_t ChunkEncoder::apply(const ChunkFilter& filter, std::span<const std::byte> from,
                                ByteBuffer& to) {
  switch (filter.kind) {
    case FilterKind::shuffle:
      to.resize(from.size());
      split_into_planes(from, std::max(filter.parameter(0, 1), 1U), to.data());
      return to.size();
    case FilterKind::zlib:
    case FilterKind::gzip: return deflate(filter, from, to);
    case FilterKind::zstd: return pack_zstd(filter, from, to);
    case FilterKind::blosc: return pack_blosc(filter, from, to);
    case FilterKind::lzf:
      to.resize(from.size() + from.size() / 16 + 64);
      return lzf_compress(from.data(), static_cast<unsigned>(from.size()), to.data(),
                          static_cast<unsigned>(to.size()));
    case FilterKind::fletcher32:
    case FilterKind::crc32c: {
      const std::uint32_t sum = checksum_of(filter.kind, from);
      to.resize(from.size() + sizeof sum);
      std::memcpy(std::ranges::copy(from, to.data()).out, &sum, sizeof sum);
      return to.size();
    }
    default: return 0;
  }
}

std::size_t ChunkEncoder::deflate(const ChunkFilter& filter, std::span<const std::byte> from,
                                  ByteBuffer& to) {
  const unsigned level = filter.parameter(0, 4);
  if (!deflater_ || level != deflate_level_)
    deflater_.reset(libdeflate_alloc_compressor(effort_for(level)));
  if (!deflater_) throw std::bad_alloc();
  deflate_level_ = level;
  to.resize(libdeflate_gzip_compress_bound(deflater_.get(), from.size()));
  const auto compress =
      filter.kind == FilterKind::zlib ? libdeflate_zlib_compress : libdeflate_gzip_compress;
  return compress(deflater_.get(), from.data(), from.size(), to.data(), to.size());
}

std::size_t ChunkEncoder::pack_zstd(const ChunkFilter& filter, std::span<const std::byte> from,
                                    ByteBuffer& to) {
  if (!zstd_) zstd_.reset(ZSTD_createCCtx());
  if (!zstd_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_compressionLevel,
                         static_cast<int>(filter.parameter(0, 0)));
  ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, filter.parameter(1, 0) != 0 ? 1 : 0);
  to.resize(ZSTD_compressBound(from.size()));
  const std::size_t size =
      ZSTD_compress2(zstd_.get(), to.data(), to.size(), from.data(), from.size());
  return ZSTD_isError(size) != 0 ? 0 : size;
}

void ChunkEncoder::decode(std::span<const std::byte> encoded, const ChunkFilters& filters,
                          std::span<std::byte> cells) try {
  ByteBuffer stored;
  stored.resize(encoded.size());
  std::ranges::copy(encoded, stored.data());
  DecodedChunk chunk;
  decode_chunk(filters, 0, 0, cells.size(), stored, chunk);
  std::ranges::copy(chunk.bytes.bytes(), cells.begin());
} catch (const ReadFailure&) {
  throw IoError("a chunk of an output did not read back as it was written.");
}

}  // namespace chunkrun
