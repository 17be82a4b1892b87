#include <chunkrun/api/host_shares.hpp>
#include <chunkrun/api/job.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/paging/host_budget.hpp>

#include "job_ranks.hpp"
#include "job_run.hpp"

namespace chunkrun {

std::int64_t input_cache_budget(const ManagerOptions& options, std::int64_t input_count) {
  const std::int64_t budget = host_budget_of(options);
  // With less, each small tile would have its whole chunk decoded again.
  constexpr std::int64_t least = 16 * mebibyte;
  return std::clamp(budget / 4, least, 2 * gibibyte) / input_count;
}

std::int64_t host_budget_beside(const ManagerOptions& options, std::int64_t cache_bytes) {
  const std::int64_t budget = host_budget_of(options);
  return budget - (budget < 8 * mebibyte ? 0 : std::min(cache_bytes, budget / 4));
}

JobReport run_job(const Job& job) try {
  const Stopwatch watch;
  require_one_job(job);
  JobRun run(job);
  JobReport report = run.run();
  report.seconds = watch.seconds();
  return report;
} catch (...) {
  if (several_ranks(job) == nullptr) throw;
  std::rethrow_exception(several_ranks(job)->abandon(std::current_exception()));
}

}  // namespace chunkrun
