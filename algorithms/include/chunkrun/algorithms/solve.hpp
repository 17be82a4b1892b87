#pragma once

#include <chunkrun/api/grid_job.hpp>

namespace chunkrun {

/// The problems of the built-in stencils of those names. In both, cells where the input `land` is
/// not 0 stay missing and are never neighbours, and so does a lake that has no known cell.
enum class Problem {
  poisson,   ///< laplacian(u) = f, where f is by default 0. The known cells are on fixed edges.
  gap_fill,  ///< Each missing cell of u becomes the mean of its four neighbours.
};

/// `poisson` or `gap-fill`.
std::string_view name_of(Problem problem);
/// The inverse. Throws UsageError, which lists the names.
Problem parse_problem(std::string_view name);

struct SolveOptions {
  Problem problem = Problem::poisson;
  /// The cell size, for `poisson`.
  double dx = 1;
  /// The factor by which the residual's norm must fall from that of a start which holds the mean of
  /// the known cells.
  double tolerance = 1e-8;
  /// It gives up sooner if rounding keeps the residual from falling.
  std::int64_t most_iterations = 500;
};

/// It counts the `unknown_cells` that were solved for, and the `lake_cells` that stay missing.
struct SolveReport : GridJobReport {
  /// These two are the most of any slice. The residual is a share of the start's.
  std::int64_t iterations = 0;
  double residual = 0;
  /// Whether every slice met the tolerance. One that is solved to rounding meets the default and
  /// any looser one. The outputs are written either way.
  bool converged = true;
  /// From the first transfer to a device to the last iteration, over all slices.
  double solving_seconds = 0;
};

/// What `chunkrun solve` does, by multigrid. The job's `input` is u, and its `other_inputs` may be
/// `land`, and for `poisson`, `f`. The one product is `u`. The boundary may have any mode, and is
/// by default `fixed` for `poisson` and `nearest` for `gap-fill`.
///
/// The devices need float64 and totals. Failures are as for run_job().
SolveReport solve(const GridJob& job, const SolveOptions& options = {});

}  // namespace chunkrun
