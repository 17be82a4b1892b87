#pragma once

#include "rims/passes.hpp"

namespace chunkrun::algorithms {

/// One slice's problem.
struct Statement {
  Grid u;
  std::optional<Grid> land;
  std::optional<Grid> f;
  /// Whether u is known wherever it is not missing, and not just on fixed edges.
  bool knows_inside = false;
  Boundary sides;
};

/// Whether the cells along that side have a known neighbour past it.
bool is_anchor(const Edge& edge);

struct Survey {
  static constexpr Needs needs{.bytes_per_cell = 48, .bytes_per_slot = 6};
  static constexpr double weight = 1;

  /// The known values, infinity where a cell is unknown, and NaN where it stays missing.
  Grid cells;
  std::int64_t unknown_cells = 0;
  std::int64_t lake_cells = 0;
  /// Of the unknown ones and the lakes', those that are missing in u.
  std::int64_t missing_cells = 0;
  /// Of the known cells, or empty if there is none.
  std::optional<double> mean;
  double least = 0;
  double greatest = 0;
  /// The largest magnitude of f in a cell that is neither land nor known.
  double largest_f = 0;
  /// Those of u and f that dwarf the others.
  std::int64_t giant_cells = 0;
};

/// Sorts the cells, and finds the lakes. Throws UsageError if a number that is needed is not
/// finite.
Survey survey(Passes& passes, const Statement& statement);

}  // namespace chunkrun::algorithms
