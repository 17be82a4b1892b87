#pragma once

#include <chunkrun/kernels/stencil.hpp>
#include <chunkrun/paging/chunk_manager.hpp>
#include <map>

namespace chunkrun {

/// Grids by the names of the fields that they serve as.
using Fields = std::map<std::string, Grid>;

/// Adds to `fields`, which holds the stencil's inputs, a grid for each of its other fields. Those
/// start from their `init`, or else at 0. It waits for the inits, and checks each `require` on a
/// field's range. Throws UsageError.
void add_missing_fields(ChunkManager& manager, const Stencil& stencil, Fields& fields,
                        const StencilOptions& options = {});

/// Queues a run of the stencil. `fields` must have every field that a step touches.
///
/// Both calls take cell sizes and units from the datasets that the grids were attached to, as a job
/// does. A run from step 0 is refused unless each `require` holds, which takes a pass over any
/// field whose range one names.
Pending<RunSummary> simulate(ChunkManager& manager, const Stencil& stencil, const Fields& fields,
                             RunOptions run, const StencilOptions& options = {});

}  // namespace chunkrun
