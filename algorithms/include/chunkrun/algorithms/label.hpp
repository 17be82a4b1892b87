#pragma once

#include <chunkrun/api/grid_job.hpp>

namespace chunkrun {

struct LabelOptions {
  /// 4 joins cells that share a side, and 8 those that share a corner too.
  std::int64_t neighbours = 4;
};

/// What `chunkrun label` does. The product `labels` numbers the connected regions of cells that are
/// neither 0 nor missing, from 1 in the order of their first cells. All other cells are 0.
///
/// The report counts the `regions`. Failures are as for run_job().
GridJobReport label(const GridJob& job, const LabelOptions& options = {});

}  // namespace chunkrun
