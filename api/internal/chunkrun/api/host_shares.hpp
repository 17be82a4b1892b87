#pragma once

#include <chunkrun/paging/manager_options.hpp>

/// How the host's budget is divided between decoded chunks and tiles.
namespace chunkrun {

/// The most that each of that many inputs may take to cache decoded chunks.
std::int64_t input_cache_budget(const ManagerOptions& options, std::int64_t input_count);

/// What is left of the host's budget for tiles, beside inputs' caches of that total size.
std::int64_t host_budget_beside(const ManagerOptions& options, std::int64_t cache_bytes);

}  // namespace chunkrun
