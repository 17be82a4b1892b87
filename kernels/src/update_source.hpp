#pragma once

#include <string>

#include "rule.hpp"

namespace chunkrun {

/// The OpenCL source that all three kernels start with: the definitions that opencl/prelude.cl
/// lists, that file, and the function `update`, which holds the stencil's arithmetic for `width`
/// cells side by side. With `tallies`, which needs a width of 1, opencl/tally_prelude.cl and
/// `tally` follow. None of the user's text appears in it.
std::string update_source(const Rule& rule, std::int64_t width, bool tallies);

}  // namespace chunkrun
