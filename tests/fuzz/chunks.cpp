#include <array>
#include <cstring>

#include "chunks/chunk_decoder.hpp"
#include "dataset/input_file.hpp"
#include "fuzz_target.hpp"

namespace chunkrun::test {

// The input's bytes are three filters, the mask of those skipped, the shuffle's size, the number of
// 4-byte cells, and then the chunk as it is stored.
void fuzz(std::string_view input) {
  constexpr std::size_t header_bytes = 6;
  if (input.size() < header_bytes) return;
  const auto byte = [&](std::size_t place) { return static_cast<unsigned char>(input[place]); };
  constexpr std::array kinds{FilterKind::zlib,  FilterKind::shuffle, FilterKind::fletcher32,
                             FilterKind::lzf,   FilterKind::zstd,    FilterKind::gzip,
                             FilterKind::blosc, FilterKind::crc32c};
  ChunkFilters filters;
  for (std::size_t place = 0; place < 3; ++place) {
    if (byte(place) < kinds.size()) filters.push_back({kinds.at(byte(place)), "", {byte(4)}});
  }
  const std::size_t chunk_bytes = 4 * (byte(5) + std::size_t{1});
  ByteBuffer stored;
  stored.resize(input.size() - header_bytes);
  std::memcpy(stored.data(), input.data() + header_bytes, stored.size());
  try {
    DecodedChunk chunk;
    decode_chunk(filters, byte(3), 4, chunk_bytes, stored, chunk);
    require(chunk.bytes.size() == chunk_bytes, "a decoded chunk is whole");
  } catch (const ReadFailure&) {
    return;
  }
}

}  // namespace chunkrun::test
