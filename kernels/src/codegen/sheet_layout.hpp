#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// How opencl/volumes/fused_cpu_volume.cl keeps the planes of every field and time level in a
/// core's cache.
struct SheetLayout {
  std::int64_t steps = 0;
  /// The most cells along a beam's lines, and the most lines in it, both with their overlap.
  std::int64_t line_cells = 0;
  std::int64_t band = 0;
  std::string definitions;
};

/// A vector has `width` cells. Lines of over `longest_part_bytes` are taken in parts, unless they
/// wrap. The band is below 1 if nothing fits.
SheetLayout sheet_layout(const Rule& rule, std::int64_t steps, std::int64_t width,
                         std::int64_t longest_part_bytes);

}  // namespace chunkrun
