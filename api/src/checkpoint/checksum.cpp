#include "checkpoint/checksum.hpp"

#include <libdeflate.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/cell_layout.hpp>
#include <chunkrun/core/error.hpp>
#include <cstring>
#include <map>
#include <vector>

namespace chunkrun {
namespace {

// The last step of SplitMix64, which maps no two words to one.
std::uint64_t mixed(std::uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

std::uint64_t placed(const Box& block, std::uint32_t crc) {
  const auto top = static_cast<std::uint64_t>(block.top);
  const auto left = static_cast<std::uint64_t>(block.left);
  return mixed(mixed(mixed(top + 1) + left) + crc);
}

class BlockReader {
 public:
  BlockReader(TileSource& source, Shape block)
      : source_(source),
        width_(size_of(source.type())),
        cells_(static_cast<std::size_t>(block.cells() * width_)) {}

  std::uint32_t crc(const Box& block) {
    if (!source_.is_uniform(block)) return read(block);
    // A sparse grid may be far too large to read.

    const auto [entry, is_new] =
        uniform_crcs_.try_emplace({uniform_bits(source_, block), block.cells()});
    if (is_new) entry->second = read(block);
    return entry->second;
  }

 private:
  std::uint32_t read(const Box& block) {
    source_.read(block, cells_.data());
    canonicalise_nans(cells_.data(), source_.type(), block.cells());
    return crc_of(cells_.data(), block.cells() * width_);
  }

  TileSource& source_;
  std::int64_t width_;
  std::vector<std::byte> cells_;
  std::map<std::pair<std::uint64_t, std::int64_t>, std::uint32_t> uniform_crcs_;
};

}  // namespace

std::uint32_t crc_of(const void* bytes, std::int64_t count, std::uint32_t so_far) {
  return libdeflate_crc32(so_far, bytes, static_cast<std::size_t>(count));
}

std::uint32_t crc_of(std::string_view text) {
  return crc_of(text.data(), std::ssize(text));
}

std::uint64_t checksum_term(const Box& block, const void* cells, ElementType type) {
  return placed(block, crc_of(cells, block.cells() * size_of(type)));
}

std::uint64_t checksum_of(TileSource& source, Shape block, const std::stop_token& stop) {
  const Box grid = Box::of(source.shape());
  BlockReader reader(source, Box::of(block).clipped(grid).shape());
  std::uint64_t sum = 0;
  for (std::int64_t top = 0; top < grid.bottom; top += block.rows) {
    for (std::int64_t left = 0; left < grid.right; left += block.cols) {
      if (stop.stop_requested()) throw Cancelled();
      const Box box = Box::of(block).moved({top, left}).clipped(grid);
      sum += placed(box, reader.crc(box));
    }
  }
  return sum;
}

}  // namespace chunkrun
