#pragma once

#include <chrono>
#include <chunkrun/core/disk_cache.hpp>

#include "plan/planner.hpp"

namespace chunkrun {

/// The speed of the disk under `folder`, from the cache or from a brief trial. Empty if the folder
/// cannot be written.
std::optional<DiskRates> disk_rates_of(
    const std::filesystem::path& folder, const DiskCache& cache,
    std::chrono::system_clock::time_point time = std::chrono::system_clock::now());

}  // namespace chunkrun
