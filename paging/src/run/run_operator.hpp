#pragma once

#include "stepping/run_setup.hpp"
#include "store/store.hpp"

namespace chunkrun {

/// Checks, compiles, plans, reserves memory, and sweeps. It returns or throws with all lanes idle.
RunSummary run_operator(Store& store, const RunRequest& run);

}  // namespace chunkrun
