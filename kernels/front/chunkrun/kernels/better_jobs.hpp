#pragma once

#include <string>
#include <string_view>

namespace chunkrun {

/// For a built-in that steps towards what another job finds directly, a sentence that names that
/// job, with a space before it. Otherwise it is empty. `origin` is the stencil's.
std::string better_job_than(std::string_view origin);

}  // namespace chunkrun
