#pragma once

#include "job/job_inputs.hpp"

namespace chunkrun {

/// Slices that are run together, as one grid in which each lies below the last.
struct SliceBatch {
  std::int64_t slices = 1;
  Shape tile;
};

/// Empty if the job's slices are best run one at a time. `manager` must have its devices and host
/// budget.
std::optional<SliceBatch> batch_for(const Job& job, const JobInputs& inputs,
                                    const std::optional<Stencil>& stencil,
                                    const StencilOptions& options, const ManagerOptions& manager);

}  // namespace chunkrun
