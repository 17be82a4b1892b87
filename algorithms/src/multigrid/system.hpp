#pragma once

#include <cmath>

#include "multigrid/quad_maps.hpp"
#include "multigrid/survey.hpp"

namespace chunkrun::algorithms {

inline constexpr Layout vector_layout{4};
/// For vectors that change cell by cell, if at all, and so can keep their own margins right.
constexpr Layout kept_layout(std::int64_t vectors = 1) {
  return {4 * vectors, 1, kept_margin};
}

/// A slice's equations on the finest level. Its values are the grid's less `mean`, times `unit`.
struct System {
  Quads quads;
  double mean = 0;
  /// A power of two that makes every term of the start's residual at most about 1.
  double unit = 1;
  /// In float64, with the known cells. The others start at 0.
  Grid values;
  Grid codes;
  /// The right-hand side is `rhs_factor` times the sum of that many vectors, which are in `rhs`.
  std::int64_t terms = 0;
  double rhs_factor = 0;
  std::optional<Grid> rhs;
  /// Bounds on the solution, in the grid's own units.
  double least = -INFINITY;
  double greatest = INFINITY;
};

/// Throws UsageError if the numbers are too large for float64.
System make_system(const QuadMaps& maps, const Statement& statement, const Survey& survey,
                   double dx);

/// Consumes the system's values and the survey's cells, and waits for the sinks to have the result.
/// Returns false if some cell was too large for the result's type, and became infinite.
bool deliver(const QuadMaps& maps, const System& system, const Survey& survey, VisitOutput output);

/// The power of two that brings a positive number to between 0.5 and 1, as far as float64 allows.
double unit_for(double size);

}  // namespace chunkrun::algorithms
