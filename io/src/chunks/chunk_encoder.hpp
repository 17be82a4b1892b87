#pragma once

#include <array>
#include <memory>
#include <span>

#include "chunks/byte_buffer.hpp"
#include "dataset/chunk_filters.hpp"

struct libdeflate_compressor;
struct ZSTD_CCtx_s;

namespace chunkrun {

/// Applies filters to chunks. One thread's own.
class ChunkEncoder {
 public:
  /// The result is `cells` itself if there is no filter, and otherwise lasts until the next call.
  /// Every filter must be one that can_encode(). Throws IoError.
  std::span<const std::byte> encode(std::span<const std::byte> cells, const ChunkFilters& filters);

  /// Undoes encode(), for a chunk that must be changed. Throws IoError if it is damaged.
  static void decode(std::span<const std::byte> encoded, const ChunkFilters& filters,
                     std::span<std::byte> cells);

 private:
  struct Free {
    void operator()(libdeflate_compressor* compressor) const;
    void operator()(ZSTD_CCtx_s* compressor) const;
  };

  /// Returns the result's size, or 0 on failure.
  std::size_t apply(const ChunkFilter& filter, std::span<const std::byte> from, ByteBuffer& to);
  std::size_t deflate(const ChunkFilter& filter, std::span<const std::byte> from, ByteBuffer& to);
  std::size_t pack_zstd(const ChunkFilter& filter, std::span<const std::byte> from, ByteBuffer& to);

  std::unique_ptr<libdeflate_compressor, Free> deflater_;
  unsigned deflate_level_ = 0;
  std::unique_ptr<ZSTD_CCtx_s, Free> zstd_;
  std::array<ByteBuffer, 2> buffers_;
};

bool can_encode(const ChunkFilter& filter);

}  // namespace chunkrun
