#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "chunks/byte_buffer.hpp"

/// Undoing HDF5's common filters without libhdf5, so that many threads can do it at once.
namespace chunkrun {

/// The numbers that the HDF Group has registered.
namespace filter_id {
inline constexpr int gzip = 1;
inline constexpr int shuffle = 2;
inline constexpr int fletcher32 = 3;
inline constexpr int lzf = 32000;
inline constexpr int zstd = 32015;
}  // namespace filter_id

struct ChunkFilter {
  int id = 0;
  std::string name;  ///< As the file gives it.
  std::vector<unsigned> parameters;
};

/// In the order in which they were applied.
using ChunkFilters = std::vector<ChunkFilter>;

/// For example "shuffle+gzip:4", or "none".
std::string describe_filters(const ChunkFilters& filters);

bool can_undo(const ChunkFilter& filter);

/// Undoes gzip, LZF or zstd. Returns the result's size, or 0 if the data is not valid or does not
/// fit.
std::size_t decompress(int codec, std::span<const std::byte> from, std::span<std::byte> to);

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
