#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "chunks/byte_buffer.hpp"

/// Undoing the common filters on a chunk, which many threads may do at once.
namespace chunkrun {

enum class FilterKind { shuffle, gzip, lzf, zstd, fletcher32, other };

struct ChunkFilter {
  FilterKind kind = FilterKind::other;
  std::string name;
  /// A level of compression, or the bytes in a cell that is shuffled, comes first.
  std::vector<unsigned> parameters;
};

/// In the order in which they were applied.
using ChunkFilters = std::vector<ChunkFilter>;

/// For example "shuffle+gzip:4", or "none".
std::string describe_filters(const ChunkFilters& filters);

/// Undoes gzip, LZF or zstd. Returns the result's size, or 0 if the data is not valid or does not
/// fit.
std::size_t decompress(FilterKind codec, std::span<const std::byte> from, std::span<std::byte> to);

struct DecodedChunk {
  ByteBuffer bytes;
  /// Whether the shuffle is still to be undone, which costs less in the copy out of the chunk.
  bool is_shuffled = false;
};

/// Decodes `stored`, whose contents are lost, to `chunk_bytes`. A set bit of `skipped` means that
/// the filter in that place was not applied. Throws ReadFailure.
void decode_chunk(const ChunkFilters& filters, std::uint32_t skipped, std::size_t cell_bytes,
                  std::size_t chunk_bytes, ByteBuffer& stored, DecodedChunk& chunk);

}  // namespace chunkrun
