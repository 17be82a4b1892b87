#pragma once

#include <chunkrun/api/job.hpp>

namespace chunkrun {

/// Where the series is, unless it is an expression.
std::optional<DatasetSpec> series_file(const SourceSpec& spec);

/// Reads or parses the series. Throws UsageError, also if it ends before `steps`.
Source source_for(const SourceSpec& spec, const Stencil& stencil, std::int64_t steps);

/// Leaves Receivers::take to the caller. Throws UsageError.
Receivers receivers_for(const ReceiverSpec& spec, Shape grid);

/// Gathers one row of samples a step into a sink's blocks.
class RowWriter {
 public:
  /// `most` is the sink's shape if every step is taken.
  RowWriter(std::shared_ptr<TileSink> sink, Shape most, ElementType type);

  void add(const void* row);
  /// Writes the rows that are left, in blocks that may be cut short.
  void flush();

 private:
  std::shared_ptr<TileSink> sink_;
  std::int64_t cols_;
  ElementType type_;
  Shape block_;
  std::int64_t rows_written_ = 0;
  std::vector<std::byte> rows_;
};

}  // namespace chunkrun
