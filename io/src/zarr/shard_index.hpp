#pragma once

#include <span>

#include "zarr/array_format.hpp"

namespace chunkrun::zarr {

/// Where a chunk's bytes are in its file. The default is a chunk that is absent.
struct Extent {
  std::int64_t offset = -1;
  std::int64_t size = -1;

  explicit operator bool() const { return offset >= 0; }
};

using ShardIndex = std::vector<Extent>;

std::int64_t index_bytes_of(const ArrayFormat& array);

/// Every chunk of the result lies inside the file, beside the index. Throws ReadFailure.
ShardIndex decode_index(std::span<const std::byte> bytes, const ArrayFormat& array,
                        std::int64_t file_size);
std::vector<std::byte> encode_index(const ShardIndex& index, const ArrayFormat& array);

}  // namespace chunkrun::zarr
