#pragma once

#include <chunkrun/api/datasets.hpp>

namespace chunkrun {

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

struct DatasetComparison {
  DatasetInfo a;
  /// Once it is lined up with the first.
  DatasetInfo b;
  /// Empty if their sides differ.
  std::optional<Comparison> cells;

  bool agrees() const { return cells && cells->differing == 0; }
};

/// What `chunkrun diff` does, on the host alone. Cells that are missing in both agree. Throws
/// UsageError.
DatasetComparison compare(const DatasetSpec& a, const DatasetSpec& b, Tolerance tolerance = {},
                          const ReadOptions& options = {});

}  // namespace chunkrun
