#include <chunkrun/api/job.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/units.hpp>

#include "job_run.hpp"

namespace chunkrun {

std::int64_t input_cache_budget(const ManagerOptions& options, std::int64_t input_count) {
  const std::int64_t budget = options.host_memory.value_or(default_host_budget());
  // With less, each small tile would have its whole chunk decoded again.
  constexpr std::int64_t least = 16 * mebibyte;
  return std::clamp(budget / 4, least, 2 * gibibyte) / input_count;
}

std::int64_t host_budget_beside(const ManagerOptions& options, std::int64_t cache_bytes) {
  const std::int64_t budget = options.host_memory.value_or(default_host_budget());
  return budget - (budget < 8 * mebibyte ? 0 : std::min(cache_bytes, budget / 4));
}

JobReport run_job(const Job& job) {
  const Stopwatch watch;
  JobRun run(job);
  JobReport report = run.run();
  report.seconds = watch.seconds();
  return report;
}

}  // namespace chunkrun
