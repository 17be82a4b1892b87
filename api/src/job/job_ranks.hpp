#pragma once

#include <chunkrun/api/job.hpp>
#include <chunkrun/paging/ranks.hpp>

#include "datasets/watched_cells.hpp"

/// A job on its ranks, which must be set. Each reads the inputs and makes the same calls, and rank
/// 0 alone writes files, but for the chunks of Zarr outputs.
namespace chunkrun {

bool writes_files(const Job& job);

/// Every rank calls these two, while its manager is idle. The first throws UsageError.
void require_one_job(const Job& job);
/// Adds what the other ranks found in their bands.
void pool_oddities(const Job& job, Oddities& oddities);

}  // namespace chunkrun
