#include "zarr/shard_index.hpp"

#include <cstring>

#include "dataset/input_file.hpp"
#include "fuzz_target.hpp"

namespace chunkrun::test {

// The input's bytes are three flags, the number of chunks less one, the file's size, and the index.
void fuzz(std::string_view input) try {
  constexpr std::size_t header_bytes = 10;
  if (input.size() < header_bytes) return;
  std::int64_t file_size = 0;
  std::memcpy(&file_size, &input[2], sizeof file_size);
  if (file_size < 0) return;
  const zarr::ArrayFormat array{.chunk = {1},
                                .shard = zarr::Sharding{{static_cast<unsigned char>(input[1]) + 1},
                                                        {0},
                                                        (input[0] & 1) != 0,
                                                        (input[0] & 2) != 0,
                                                        (input[0] & 4) != 0}};
  const std::span<const std::byte> bytes = std::as_bytes(std::span(input.substr(header_bytes)));
  const zarr::ShardIndex index = zarr::decode_index(bytes, array, file_size);
  for (const zarr::Extent extent : index)
    require(!extent || (extent.size >= 0 && extent.size <= file_size - extent.offset),
            "a chunk is in its file");
  require(std::ranges::equal(zarr::encode_index(index, array), bytes),
          "an index is written as it was read");
} catch (const ReadFailure&) {
  return;
}

}  // namespace chunkrun::test
