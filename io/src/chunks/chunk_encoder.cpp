#include "chunks/chunk_encoder.hpp"

#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <new>

#include <fmt/format.h>
#include <chunkrun/core/error.hpp>
#include "chunks/chunk_decoder.hpp"
#include "dataset/cell_copy.hpp"

namespace chunkrun {
namespace {

using Codec = Compression::Codec;

// Users know gzip's levels as zlib's. libdeflate reaches the sizes of the low ones at lower levels
// of its own, which are up to twice as fast on shuffled floats.
int effort_for(int level) {
  constexpr std::array efforts{0, 1, 1, 2, 2, 4, 6, 7, 8, 9};
  return efforts.at(static_cast<std::size_t>(level));
}

template <std::size_t Width>
void shuffle_cells(const std::byte* __restrict cells, std::size_t count,
                   std::byte* __restrict planes) {
  for (std::size_t cell = 0; cell < count; ++cell) {
    for (std::size_t byte = 0; byte < Width; ++byte)
      planes[byte * count + cell] = cells[cell * Width + byte];
  }
}

void split_into_planes(std::span<const std::byte> cells, std::int64_t cell_bytes,
                       std::byte* planes) {
  switch (cell_bytes) {
    case 2: return shuffle_cells<2>(cells.data(), cells.size() / 2, planes);
    case 4: return shuffle_cells<4>(cells.data(), cells.size() / 4, planes);
    case 8: return shuffle_cells<8>(cells.data(), cells.size() / 8, planes);
    default: std::copy(cells.begin(), cells.end(), planes);
  }
}

}  // namespace

void ChunkEncoder::Free::operator()(libdeflate_compressor* compressor) const {
  libdeflate_free_compressor(compressor);
}

void ChunkEncoder::Free::operator()(ZSTD_CCtx_s* compressor) const {
  ZSTD_freeCCtx(compressor);
}

std::span<const std::byte> ChunkEncoder::encode(std::span<const std::byte> cells,
                                                std::int64_t cell_bytes, Compression compression) {
  if (compression.codec == Codec::none) return cells;
  shuffled_.resize(cells.size());
  split_into_planes(cells, cell_bytes, shuffled_.data());
  const std::size_t size = compression.codec == Codec::gzip ? pack_gzip(compression.level)
                                                            : pack_zstd(compression.level);
  return {packed_.data(), size};
}

std::size_t ChunkEncoder::pack_gzip(int level) {
  if (!gzip_ || level != gzip_level_) gzip_.reset(libdeflate_alloc_compressor(effort_for(level)));
  if (!gzip_) throw std::bad_alloc();
  gzip_level_ = level;
  packed_.resize(libdeflate_zlib_compress_bound(gzip_.get(), shuffled_.size()));
  const std::size_t size = libdeflate_zlib_compress(gzip_.get(), shuffled_.data(), shuffled_.size(),
                                                    packed_.data(), packed_.size());
  if (size == 0) throw IoError("libdeflate could not compress a chunk of an output.");
  return size;
}

std::size_t ChunkEncoder::pack_zstd(int level) {
  if (!zstd_) zstd_.reset(ZSTD_createCCtx());
  if (!zstd_) throw std::bad_alloc();
  packed_.resize(ZSTD_compressBound(shuffled_.size()));
  const std::size_t size = ZSTD_compressCCtx(zstd_.get(), packed_.data(), packed_.size(),
                                             shuffled_.data(), shuffled_.size(), level);
  if (ZSTD_isError(size) != 0)
    throw IoError(
        fmt::format("zstd could not compress a chunk of an output: {}.", ZSTD_getErrorName(size)));
  return size;
}

void ChunkEncoder::decode(std::span<const std::byte> encoded, std::int64_t cell_bytes,
                          Compression compression, std::span<std::byte> cells) {
  const char* const damaged = "a chunk of an output did not read back as it was written.";
  if (compression.codec == Codec::none) {
    if (encoded.size() != cells.size()) throw IoError(damaged);
    std::copy(encoded.begin(), encoded.end(), cells.begin());
    return;
  }
  shuffled_.resize(cells.size());
  const FilterKind codec = compression.codec == Codec::gzip ? FilterKind::gzip : FilterKind::zstd;
  if (decompress(codec, encoded, shuffled_) != cells.size()) throw IoError(damaged);
  const CopyAxis all{std::ssize(cells) / cell_bytes};
  copy_shuffled_cells({&all, 1}, cell_bytes, shuffled_.data(), all.count, cells.data());
}

}  // namespace chunkrun
