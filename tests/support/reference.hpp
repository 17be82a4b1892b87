#pragma once

#include "support/grids.hpp"

namespace chunkrun::test {

/// Given the steps done and every field. Returns whether to stop there.
using AfterStep = std::function<bool(std::int64_t, const Arrays&)>;

/// Every field at step `steps`, by walking the syntax tree for each cell of the whole grid. It
/// shares nothing with the generator, the planner or the chunk manager.
Arrays interpret(const Stencil& stencil, const Arrays& inputs, std::int64_t steps,
                 const StencilOptions& options = {}, const AfterStep& after_step = {},
                 std::int64_t first_step = 0);

}  // namespace chunkrun::test
