#pragma once

#include "job/job_inputs.hpp"

namespace chunkrun {

/// Tells the stencil what it asks of the files: `cell_dx`, `cell_dy`, `axes_swapped()` and
/// `metres_in(FIELD)`. Warns of each guess that could change its result. Returns a source for each
/// cell size that differs from place to place, and so has become a field.
std::map<std::string, std::shared_ptr<TileSource>> put_on_ground(Stencil& stencil, const Job& job,
                                                                 const JobInputs& inputs);

}  // namespace chunkrun
