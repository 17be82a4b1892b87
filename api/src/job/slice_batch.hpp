#pragma once

#include "job/job_inputs.hpp"

namespace chunkrun {

/// If the job's slices are best run together as one stack, the tile for that. `manager` must have
/// its devices and host budget.
std::optional<Shape> batch_tile(const Job& job, const JobInputs& inputs,
                                const std::optional<Stencil>& stencil,
                                const StencilOptions& options, const ManagerOptions& manager);

}  // namespace chunkrun
