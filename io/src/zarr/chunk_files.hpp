#pragma once

#include "chunks/chunk_readers.hpp"
#include "zarr/folder.hpp"
#include "zarr/shard_index.hpp"

/// Reading an array's chunks from their files. All of these throw ReadFailure.
namespace chunkrun::zarr {

/// A shard, or a chunk's own file, which is as a shard of one.
struct ChunkFile {
  std::shared_ptr<const CellFile> file;
  ShardIndex index;
};

/// Null if it is absent.
std::shared_ptr<const ChunkFile> open_chunk_file(const Folder& folder, const ArrayFormat& array,
                                                 const std::string& key);

void require_possible_size(Extent extent, std::int64_t decoded_bytes);

/// For an array of numbers that has no obstacle.
std::unique_ptr<CellReader> open_reader(std::shared_ptr<const Folder> folder,
                                        const std::string& path, const ArrayFormat& array,
                                        const Selection& wanted, std::int64_t most_cache_bytes);

/// All the strings of an array of them that has at most one axis.
std::vector<std::string> read_texts(const Folder& folder, const std::string& path,
                                    const ArrayFormat& array);

}  // namespace chunkrun::zarr
