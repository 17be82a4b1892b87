#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

/// What a run is given, or gives out, as it goes.
namespace chunkrun {

/// A value for each step, from 0.
using Series = std::function<double(std::int64_t step)>;

/// Adds to one cell after each step. The value is rounded to the compute type first.
struct Source {
  std::string field;
  std::int64_t row = 0;
  std::int64_t col = 0;
  Series series;
  std::optional<std::int64_t> plane;  ///< In a volume, and only there.
};

/// `count` rows or columns, `stride` apart. The stride may be negative.
struct Spacing {
  std::int64_t first = 0;
  std::int64_t count = 1;
  std::int64_t stride = 1;
};

/// Samples a lattice of cells after each step and its sources.
struct Receivers {
  std::string field;
  Spacing rows;
  Spacing cols;
  /// Called on one of the manager's threads for each step in turn, with the cells row by row in the
  /// compute type.
  std::function<void(std::int64_t step, const void* samples)> take;

  /// In a volume, and only there. The samples then come plane by plane.
  std::optional<Spacing> planes;

  std::int64_t count() const { return (planes ? planes->count : 1) * rows.count * cols.count; }
};

/// Asks for one of a stencil's `record`s.
struct Record {
  std::string name;
  /// Called in order on the manager's thread, and on rank 0 alone, with the steps taken so far.
  std::function<void(std::int64_t steps_done, double value)> take;
};

}  // namespace chunkrun
