#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "byte_buffer.hpp"

/// Undoing HDF5's common filters without libhdf5, so that many threads can do it at once.
namespace chunkrun {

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
