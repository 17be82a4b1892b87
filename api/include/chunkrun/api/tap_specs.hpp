#pragma once

#include <chunkrun/core/slice.hpp>
#include <string>
#include <string_view>

namespace chunkrun {

/// Adds to one cell after each step.
struct SourceSpec {
  std::string field;
  std::int64_t row = 0;
  std::int64_t col = 0;
  /// A 1-D `FILE:/DATASET[SLICE]`, or an expression of `step` and the stencil's params.
  std::string series;
  /// If `series` is empty, a value for each step.
  std::vector<double> values;

  std::optional<std::int64_t> plane;  ///< In a volume, and only there.

  /// Reads `FIELD@[PLANE,]ROW,COL=SERIES`. Throws UsageError.
  static SourceSpec parse(std::string_view text);
};

/// Samples cells after each step and its sources. An output of that name saves one row a step.
struct ReceiverSpec {
  std::string name;
  std::string field;
  Slice slice;

  /// Reads `NAME=FIELD[SLICE]`. Throws UsageError.
  static ReceiverSpec parse(std::string_view text);
};

}  // namespace chunkrun
