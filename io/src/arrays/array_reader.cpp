#include "arrays/array_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/units.hpp>

#include "chunks/chunk_readers.hpp"
#include "dataset/cell_copy.hpp"

namespace chunkrun {
namespace {

class BlockReader final : public CellReader {
 public:
  explicit BlockReader(std::shared_ptr<const CallerArray> array) : array_(std::move(array)) {}

  void read(const Selection& selection, std::byte* cells) override {
    array_->read(selection, cells);
  }

 private:
  std::shared_ptr<const CallerArray> array_;
};

class ArrayChunks final : public ChunkStore {
 public:
  explicit ArrayChunks(std::shared_ptr<const CallerArray> array) : array_(std::move(array)) {
    type = array_->type;
    sides = array_->sides;
    chunk = array_->chunk;
    for (std::size_t axis = 0; axis < sides.size(); ++axis)
      chunk[axis] = std::min(chunk[axis], sides[axis]);
    // Each read may be a slow call, so small chunks are taken several at a time.
    while (bytes() < mebibyte / 2 && widen()) continue;
  }

  std::int64_t bytes() const { return product_of({product_of(chunk), size_of(type)}); }
  bool is_written(const Sides& /*origin*/) const override { return true; }

  void load(const Sides& origin, ByteBuffer& spare, DecodedChunk& decoded) const override {
    Selection block;
    for (std::size_t axis = 0; axis < sides.size(); ++axis)
      block.push_back({origin[axis], std::min(chunk[axis], sides[axis] - origin[axis])});
    const Sides counts = counts_of(block);
    decoded.is_shuffled = false;
    decoded.bytes.resize(static_cast<std::size_t>(bytes()));
    if (counts == chunk) return array_->read(block, decoded.bytes.data());
    spare.resize(decoded.bytes.size());
    array_->read(block, spare.data());
    const Sides from = strides_of(counts);
    const Sides to = strides_of(chunk);
    std::vector<CopyAxis> axes;
    for (std::size_t axis = 0; axis < sides.size(); ++axis)
      add_axis(axes, {counts[axis], from[axis], to[axis]});
    copy_cells(axes, size_of(type), spare.data(), decoded.bytes.data());
  }

 private:
  // Doubles the shorter of the grid's sides that can still grow.
  bool widen() {
    std::optional<std::size_t> shortest;
    for (std::size_t axis = sides.size(); axis-- > 0 && axis + 2 >= sides.size();) {
      if (chunk[axis] < sides[axis] && (!shortest || chunk[axis] < chunk[*shortest]))
        shortest = axis;
    }
    if (shortest) chunk[*shortest] = std::min(2 * chunk[*shortest], sides[*shortest]);
    return shortest.has_value();
  }

  std::shared_ptr<const CallerArray> array_;
};

}  // namespace

void check_chunk(const CallerArray& array, const std::string& label) {
  if (array.chunk.empty()) return;
  if (array.chunk.size() != array.sides.size() || std::ranges::min(array.chunk) < 1)
    throw UsageError(fmt::format("the chunk of {} needs a positive side for each axis.", label));
}

// A cache holds at least one chunk, and room to fetch another. As for files, a small budget is
// raised for that, since each tile would otherwise have its whole chunk fetched again.
bool caches_chunks(const CallerArray& array, std::int64_t most_cache_bytes) {
  Sides factors{size_of(array.type)};
  for (std::size_t axis = 0; axis < array.chunk.size(); ++axis)
    factors.push_back(std::min(array.chunk[axis], array.sides[axis]));
  return !array.chunk.empty() &&
         product_of(factors) <= std::max(most_cache_bytes / 2, 32 * mebibyte);
}

std::unique_ptr<CellReader> reader_of(std::shared_ptr<const CallerArray> array,
                                      const Selection& wanted, std::int64_t most_cache_bytes) {
  if (!caches_chunks(*array, most_cache_bytes))
    return std::make_unique<BlockReader>(std::move(array));
  return cached_chunk_reader(std::make_unique<ArrayChunks>(std::move(array)), wanted,
                             most_cache_bytes);
}

}  // namespace chunkrun
