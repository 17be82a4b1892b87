#pragma once

#include "chunks/cell_file.hpp"
#include "chunks/chunk_decoder.hpp"
#include "dataset/input_file.hpp"

namespace chunkrun {

/// What a format implements to have its chunked arrays read. Chunks are named by their first cell,
/// and all have the same shape, at the edges too. Thread-safe. Calls throw ReadFailure.
class ChunkStore {
 public:
  virtual ~ChunkStore() = default;

  virtual bool is_written(const Sides& origin) const = 0;
  /// Fetches a written chunk and undoes its filters, as decode_chunk() does. `spare` is for its
  /// use.
  virtual void load(const Sides& origin, ByteBuffer& spare, DecodedChunk& chunk) const = 0;
  struct Address {
    std::shared_ptr<const CellFile> file;
    std::int64_t offset = 0;
  };
  /// Where a chunk starts, if it was written. Only plain_chunk_reader() asks.
  virtual std::optional<Address> address_of(const Sides& /*origin*/) const { return std::nullopt; }

  ElementType type = ElementType::float32;
  Sides sides;
  Sides chunk;
  /// The bits of unwritten cells, in the host's byte order.
  std::uint64_t fill = 0;
  /// Whether written cells come in the other order.
  bool is_swapped = false;
  /// Whether no chunk is written, so that none need be looked for.
  bool is_empty = false;
};

/// Reads whole chunks through a cache that is sized for a pass over `wanted`.
std::unique_ptr<CellReader> cached_chunk_reader(std::unique_ptr<ChunkStore> store,
                                                const Selection& wanted,
                                                std::int64_t most_cache_bytes);

/// Reads just the wanted parts of unfiltered chunks, straight from the file.
std::unique_ptr<CellReader> plain_chunk_reader(std::unique_ptr<ChunkStore> store);

/// Whether unfiltered chunks of that shape and size are better read so than through a cache.
bool is_better_read_in_parts(const Sides& chunk, std::int64_t chunk_bytes,
                             std::int64_t most_cache_bytes);

}  // namespace chunkrun
