#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "chunks/byte_buffer.hpp"
#include "dataset/chunk_filters.hpp"

/// Undoing the common filters on a chunk, which many threads may do at once.
namespace chunkrun {

/// The four bytes that `fletcher32` or `crc32c` puts after those.
std::uint32_t checksum_of(FilterKind kind, std::span<const std::byte> bytes);

/// Undoes a compression. Returns the result's size, or 0 if the data is not valid or does not
/// fit.
std::size_t decompress(FilterKind codec, std::span<const std::byte> from, std::span<std::byte> to);

struct DecodedChunk {
  ByteBuffer bytes;
  /// Whether the shuffle is still to be undone, which costs less in the copy out of the chunk.
  bool is_shuffled = false;
};

/// As decode_chunk(), for a result of any size up to `room`.
void undo_filters(const ChunkFilters& filters, std::uint32_t skipped, std::size_t cell_bytes,
                  std::size_t room, ByteBuffer& stored, DecodedChunk& chunk);

/// Decodes `stored`, whose contents are lost, to `chunk_bytes`. A set bit of `skipped` means that
/// the filter in that place was not applied. A first shuffle of `cell_bytes` is left undone.
/// Throws ReadFailure.
void decode_chunk(const ChunkFilters& filters, std::uint32_t skipped, std::size_t cell_bytes,
                  std::size_t chunk_bytes, ByteBuffer& stored, DecodedChunk& chunk);

}  // namespace chunkrun
