#pragma once

#include "stepping/run_setup.hpp"

namespace chunkrun {

/// Sets how the run's new tiles are stored, which is as narrowly as its operator allows. Throws
/// UsageError if a grid's type does not suit the operator.
void choose_tile_types(const RunRequest& run, bool has_peers, Workload& work);

/// Compiles the copies between the run's tiles and its windows, so that no step waits for that.
void compile_copies(const RunRequest& run, const Workload& work, PieceCopier& copier);

}  // namespace chunkrun
