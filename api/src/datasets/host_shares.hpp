#pragma once

#include <chunkrun/core/units.hpp>
#include <chunkrun/paging/host_budget.hpp>

/// How the host's budget is divided between decoded chunks and tiles.
namespace chunkrun {

/// Where each tile or block is used once, a larger budget would only take memory.
inline constexpr std::int64_t ample_for_one_pass = 256 * mebibyte;

/// The most that each of that many inputs may take to cache decoded chunks.
inline std::int64_t input_cache_budget(const ManagerOptions& options, std::int64_t input_count) {
  const std::int64_t budget = host_budget_of(options);
  // With less, each small tile would have its whole chunk decoded again.
  constexpr std::int64_t least = 16 * mebibyte;
  return std::clamp(budget / 4, least, 2 * gibibyte) / input_count;
}

/// What is left of the host's budget for tiles, beside inputs' caches of that total size.
inline std::int64_t host_budget_beside(const ManagerOptions& options, std::int64_t cache_bytes) {
  const std::int64_t budget = host_budget_of(options);
  return budget - (budget < 8 * mebibyte ? 0 : std::min(cache_bytes, budget / 4));
}

}  // namespace chunkrun
