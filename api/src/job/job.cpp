#include <fmt/format.h>

#include <chunkrun/api/host_shares.hpp>
#include <chunkrun/api/job.hpp>
#include <chunkrun/api/job_needs.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/paging/host_budget.hpp>

#include "job/job_ranks.hpp"
#include "job/job_run.hpp"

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

DeviceNeeds needs_of(const Job& job) {
  Job quiet = job;
  quiet.run.only_plans = true;
  quiet.manager.on_warning = once_each(nullptr);
  return JobInputs(quiet, JobFields(quiet)).needs();
}

JobReport run_job(const Job& job) try {
  const Stopwatch watch;
  require_one_job(job);
  Job settled = job;
  settled.manager.on_warning = once_each(writes_files(job) ? job.manager.on_warning : nullptr);
  if (std::optional<Stencil> retired = retired_stencil_to_resume(job)) {
    settled.manager.on_warning(
        fmt::format("the checkpoint is of an earlier release's {}, whose text is used to finish "
                    "the job. Start afresh to have the corrected one.",
                    quote(retired->origin())));
    settled.stencil = std::move(retired);
  }
  JobRun run(settled);
  JobReport report = run.run();
  report.seconds = watch.seconds();
  return report;
} catch (...) {
  if (several_ranks(job) == nullptr) throw;
  std::rethrow_exception(several_ranks(job)->abandon(std::current_exception()));
}

}  // namespace chunkrun
