#pragma once

#include "raster/raster.hpp"

namespace chunkrun {

/// Where a TIFF keeps the blocks that hold a part of it, as GDAL tells. Thread-safe.
class BlockTable {
 public:
  /// Empty for other formats, and for millions of blocks. `bands` are places in the stack. Throws
  /// gdal::Failure if the file ends before one of the blocks.
  static std::optional<BlockTable> of(const BandStack& stack, gdal::Handle dataset,
                                      const AxisRange& bands, const Box& cells);

  /// Of the block that holds that cell, or 0 if the file leaves it out.
  std::int64_t offset_of(std::int64_t band, std::int64_t row, std::int64_t col) const;
  /// Whether the file has any block of those cells.
  bool has_any(std::int64_t band, const Box& cells) const;

  /// Whether each block is just the cells of one band, in the stack's type.
  bool is_plain() const { return is_plain_; }
  std::int64_t bytes() const { return std::ssize(offsets_) * 8; }

 private:
  Box blocks_of(const Box& cells) const;
  std::int64_t at(std::int64_t band, std::int64_t row, std::int64_t col) const;

  Shape block_;
  AxisRange bands_;
  Box blocks_;
  std::vector<std::int64_t> offsets_;
  bool is_plain_ = false;
};

}  // namespace chunkrun
