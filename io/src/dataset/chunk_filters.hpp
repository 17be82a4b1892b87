#pragma once

#include <chunkrun/core/element_type.hpp>
#include <chunkrun/io/compression.hpp>
#include <string>
#include <vector>

/// The steps between a chunk's cells and its stored bytes, whatever a format calls them.
namespace chunkrun {

/// `zlib` and `gzip` are one codec in two wrappers. HDF5's "gzip" is the first.
enum class FilterKind { shuffle, zlib, gzip, lzf, zstd, blosc, fletcher32, crc32c, other };

struct ChunkFilter {
  FilterKind kind = FilterKind::other;
  std::string name;
  /// A level of compression, or the bytes in a cell that is shuffled, comes first. Blosc's level
  /// is followed by its kind of shuffle and the bytes in a cell, and zstd's by whether it has a
  /// sum.
  std::vector<unsigned> parameters;
  /// The codec inside Blosc.
  std::string compressor;

  unsigned parameter(std::size_t place, unsigned otherwise) const {
    return place < parameters.size() ? parameters[place] : otherwise;
  }
};

/// In the order in which they were applied.
using ChunkFilters = std::vector<ChunkFilter>;

/// For example "shuffle+gzip:4", or "none".
std::string describe_filters(const ChunkFilters& filters);

/// A shuffle and then the codec, as HDF5 has them.
ChunkFilters shuffled_filters(ElementType type, Compression compression);

}  // namespace chunkrun
