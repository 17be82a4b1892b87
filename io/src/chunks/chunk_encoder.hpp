#pragma once

#include <chunkrun/io/compression.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

struct libdeflate_compressor;
struct ZSTD_CCtx_s;

namespace chunkrun {

/// Shuffles a chunk's bytes, and then compresses them with gzip or zstd. One thread's own.
class ChunkEncoder {
 public:
  /// The result is `cells` itself if there is no codec, and otherwise lasts until the next call.
  std::span<const std::byte> encode(std::span<const std::byte> cells, std::int64_t cell_bytes,
                                    Compression compression);

  /// Undoes encode(), for a chunk that must be changed. Throws IoError if it is damaged.
  void decode(std::span<const std::byte> encoded, std::int64_t cell_bytes, Compression compression,
              std::span<std::byte> cells);

 private:
  struct Free {
    void operator()(libdeflate_compressor* compressor) const;
    void operator()(ZSTD_CCtx_s* compressor) const;
  };

  std::size_t pack_gzip(int level);
  std::size_t pack_zstd(int level);

  std::unique_ptr<libdeflate_compressor, Free> gzip_;
  int gzip_level_ = 0;
  std::unique_ptr<ZSTD_CCtx_s, Free> zstd_;
  std::vector<std::byte> shuffled_;
  std::vector<std::byte> packed_;
};

}  // namespace chunkrun
