#pragma once

#include <optional>

#include "block_scan.hpp"

namespace chunkrun::tool {

/// Cells a and b agree if |a - b| <= absolute + relative * |b|.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

/// A long double holds every cell's value exactly, 64-bit integers too.
struct CellPair {
  std::int64_t index = 0;  ///< Row by row.
  long double a = 0;
  long double b = 0;
  long double difference = 0;
};

/// Ties go to the first cell, so nothing here depends on the order of blocks.
struct Comparison {
  std::int64_t differing = 0;
  /// Those of the differing cells that are NaN on one side only, and the first of them.
  std::int64_t missing_in_one = 0;
  std::optional<CellPair> first_missing;
  /// Of the numbers that differ, and of those that are unequal but within the tolerance.
  std::optional<CellPair> largest;
  std::optional<CellPair> largest_tolerated;
};

struct ComparedGrid {
  /// float32 or float64.
  std::shared_ptr<TileSource> values;
  /// The stored numbers, if they are 64-bit integers, which `values` may have rounded.
  std::shared_ptr<TileSource> integers;
};

/// The grids have one shape, and their values one type.
Comparison compare(const ComparedGrid& a, const ComparedGrid& b, Tolerance tolerance,
                   const ScanOptions& scan);

}  // namespace chunkrun::tool
