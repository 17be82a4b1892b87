#include "zarr/shard_index.hpp"

#include <cstring>

#include "chunks/chunk_decoder.hpp"
#include "dataset/cell_copy.hpp"
#include "dataset/input_file.hpp"

namespace chunkrun::zarr {

static_assert(sizeof(Extent) == 16, "an index is stored as it lies in memory");

std::int64_t index_bytes_of(const ArrayFormat& array) {
  return static_cast<std::int64_t>(array.chunks_in_shard() * sizeof(Extent)) +
         (array.shard->index_has_sum ? 4 : 0);
}

ShardIndex decode_index(std::span<const std::byte> bytes, const ArrayFormat& array,
                        std::int64_t file_size) {
  const std::int64_t room = file_size - index_bytes_of(array);
  if (std::ssize(bytes) != index_bytes_of(array) || room < 0)
    throw ReadFailure("it is too short for a shard's index");
  ShardIndex index(array.chunks_in_shard());
  const std::span<std::byte> entries = std::as_writable_bytes(std::span(index));
  std::memcpy(entries.data(), bytes.data(), entries.size());
  if (array.shard->index_has_sum) {
    const std::uint32_t sum = checksum_of(FilterKind::crc32c, entries);
    if (std::memcmp(&sum, &bytes[entries.size()], sizeof sum) != 0)
      throw ReadFailure("the checksum of its index is wrong");
  }
  if (array.shard->index_is_swapped) swap_byte_order(entries.data(), 2 * std::ssize(index), 8);
  const std::int64_t first = array.shard->has_index_first ? std::ssize(bytes) : 0;
  for (const auto& [offset, size] : index) {
    if ((offset != -1 || size != -1) &&
        (offset < first || size < 0 || size > room - (offset - first)))
      throw ReadFailure("its index names bytes that it does not have");
  }
  return index;
}

std::vector<std::byte> encode_index(const ShardIndex& index, const ArrayFormat& array) {
  const std::span<const std::byte> entries = std::as_bytes(std::span(index));
  std::vector<std::byte> bytes(entries.begin(), entries.end());
  if (array.shard->index_is_swapped) swap_byte_order(bytes.data(), 2 * std::ssize(index), 8);
  if (!array.shard->index_has_sum) return bytes;
  const std::uint32_t sum = checksum_of(FilterKind::crc32c, bytes);
  bytes.resize(bytes.size() + sizeof sum);
  std::memcpy(&bytes[entries.size()], &sum, sizeof sum);
  return bytes;
}

}  // namespace chunkrun::zarr
