#pragma once

#include "stepping/run_setup.hpp"
#include "store/engine.hpp"

namespace chunkrun {

/// Queues a run. Runs that follow one another are made as one wherever nothing could tell, so that
/// a loop of short calls takes as many steps on each visit as one long call.
Pending<RunSummary> queue_run(Engine& engine, RunRequest run);

}  // namespace chunkrun
