#pragma once

#include <chunkrun/api/simulate.hpp>
#include <chunkrun/paging/run_observer.hpp>

/// As add_missing_fields() and simulate(), for a stencil that is on the ground already.
namespace chunkrun {

void start_missing_fields(ChunkManager& manager, const Stencil& stencil, const GridSize& size,
                          Fields& fields, const StencilOptions& options);

/// It checks no `require` on a field's range.
Pending<RunSummary> run_bound(ChunkManager& manager, const BoundOperator& bound,
                              const Fields& fields, RunOptions run, const RunWatch& watch = {});

}  // namespace chunkrun
