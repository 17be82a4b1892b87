#pragma once

#include <string>

#include "rule/rule.hpp"

namespace chunkrun {

struct GpuShape {
  static constexpr std::int64_t lanes = 32;

  std::int64_t depth = 0;
  std::int64_t cells = 0;       ///< In each lane.
  std::int64_t overlap = 0;     ///< Of a strip, on each side.
  std::int64_t rows_ahead = 0;  ///< That are being loaded.
  /// Whether values are carried from row to row, in a loop that takes one row at a time.
  bool shares_rows = false;
  bool shuffles = false;
  bool tallies = false;

  /// The columns that one strip contributes.
  std::int64_t strip_cols() const { return lanes * cells - 2 * overlap; }
};

/// The values that a lane carries from one row to the next, for each time level.
std::int64_t carried_values(const Rule& rule, std::int64_t cells);

/// The definitions that opencl/fused_gpu.cl asks for.
std::string gpu_definitions(const Rule& rule, const GpuShape& shape);

}  // namespace chunkrun
