#pragma once

#include <chunkrun/core/cell_layout.hpp>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string_view>
#include <vector>

namespace chunkrun {

/// The CRC-32 of zlib, going on from `so_far`.
std::uint32_t crc_of(const void* bytes, std::int64_t count, std::uint32_t so_far = 0);
std::uint32_t crc_of(std::string_view text);

/// A grid's checksum is the sum of this over its blocks, so they may come in any order.
std::uint64_t checksum_term(const Box& block, const void* cells, CellLayout cell);

/// Reads the whole source, in blocks of that shape, on all cores if it allows that. All NaNs count
/// as one value. Throws Cancelled on a request to stop.
std::uint64_t checksum_of(TileSource& source, Shape block, const std::stop_token& stop);

/// The same for several slices, whose order counts. Any thread may call `source_of`.
using SliceSources = std::function<std::shared_ptr<TileSource>(std::int64_t slice)>;
std::uint64_t checksum_of(const SliceSources& source_of, std::int64_t slices, Shape block,
                          const std::stop_token& stop);

/// The checksum of a source, taken from the cells that others read. Thread-safe.
class PassingChecksum {
 public:
  PassingChecksum(std::shared_ptr<TileSource> source, Shape block);

  /// Counts the whole blocks in a region. The cells may be of a narrower type than the source's.
  void note(const Box& region, const void* cells, ElementType type);
  /// Reads the blocks that have not passed.
  std::uint64_t finish();

 private:
  std::shared_ptr<TileSource> source_;
  Shape block_;
  std::mutex mutex_;
  std::vector<bool> has_passed_;
  std::uint64_t sum_ = 0;
};

/// A source that tells `checksum` of all that is read from it.
std::shared_ptr<TileSource> checksummed(std::shared_ptr<TileSource> source,
                                        std::shared_ptr<PassingChecksum> checksum);

}  // namespace chunkrun
