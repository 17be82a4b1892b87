#pragma once

#include <chunkrun/core/tile_io.hpp>

namespace chunkrun {

/// Gathers one row of samples a step into a sink's blocks.
class RowWriter {
 public:
  /// `most` is the sink's shape if every step is taken.
  RowWriter(std::shared_ptr<TileSink> sink, Shape most, ElementType type);

  void add(const void* row);
  /// Writes the rows that are left, in blocks that may be cut short.
  void flush();

 private:
  void write(const std::byte* whole_rows, std::int64_t count);

  std::shared_ptr<TileSink> sink_;
  std::int64_t cols_;
  ElementType type_;
  Shape block_;
  std::int64_t rows_written_ = 0;
  std::vector<std::byte> rows_;
};

}  // namespace chunkrun
