#pragma once

#include <chunkrun/api/grid_job.hpp>

namespace chunkrun {

/// A cell's lengths, in any one unit.
struct CellSize {
  double east_west = 1;
  double north_south = 1;

  /// Reads `30`, or `30,20` with east to west first. Throws UsageError.
  static CellSize parse(std::string_view text);
};

struct DrainOptions {
  /// In place of what the input's coordinates say.
  std::optional<CellSize> cell_size;
};

/// What `chunkrun drain` does to a grid of heights. The products are `filled`, `direction`,
/// `accumulation` and `basins`, which docs/drainage.md defines. It does only the work that those
/// among the job's outputs need.
///
/// The report counts the `raised_cells`, and unless only `filled` is asked for, the `flat_cells`
/// and `outlets`. Failures are as for run_job().
GridJobReport drain(const GridJob& job, const DrainOptions& options = {});

}  // namespace chunkrun
