#pragma once

#include <chunkrun/algorithms/solve.hpp>

#include "multigrid/system.hpp"

namespace chunkrun::algorithms {

struct Convergence {
  std::int64_t iterations = 0;
  /// As a share of the start's.
  double residual = 0;
  /// Whether it ended because rounding the values to float64 leaves as much.
  bool is_at_rounding = false;
};

/// Improves the system's values by conjugate gradients, and consumes its codes. `on_iteration` is
/// called with each new residual.
Convergence iterate(const QuadMaps& maps, const System& system, const SolveOptions& options,
                    const std::function<void(double)>& on_iteration);

}  // namespace chunkrun::algorithms
