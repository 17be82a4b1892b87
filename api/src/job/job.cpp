#include <fmt/format.h>

#include <chunkrun/api/choices.hpp>
#include <chunkrun/api/datasets.hpp>
#include <chunkrun/api/job.hpp>
#include <chunkrun/api/trace_file.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/paging/host_budget.hpp>

#include "job/job_ranks.hpp"
#include "job/job_run.hpp"

namespace chunkrun {
namespace {

// Returns the files of its tables.
std::vector<std::filesystem::path> complete_stencil(Job& job) {
  if (job.planes && job.stencil) job.stencil->make_volume();
  if (job.records.empty() && job.tables.empty()) return {};
  if (!job.stencil) throw UsageError("records and tables need a stencil. Give a stencil too.");
  for (const std::string& record : job.records) job.stencil->add_record(record);
  return read_tables(*job.stencil, job.tables,
                     {.host_memory = job.manager.host_memory,
                      .on_warning = job.manager.on_warning,
                      .stop = job.run.stop});
}

// Null unless this rank is to save one.
std::shared_ptr<TraceFile> start_trace(Job& job) {
  if (!job.trace || job.run.only_plans || !writes_files(job)) return nullptr;
  // One command line serves every requeue, and each job has a timeline of its own.
  const bool replaces =
      job.checkpoints && job.checkpoints->resume && TraceFile::is_trace(*job.trace);
  auto trace =
      std::make_shared<TraceFile>(*job.trace, replaces ? IfExists::replace : job.if_exists);
  job.other_outputs.push_back(*job.trace);
  TraceFile::follow(trace, job.manager);
  if (!job.on_compiling) return trace;
  job.on_compiling = [trace, given = job.on_compiling](double seconds, const auto& abandon) {
    given(seconds, [&] {
      if (!abandon()) return false;
      trace->discard();
      return true;
    });
  };
  return trace;
}

}  // namespace

DeviceNeeds needs_of(const Job& job) {
  Job quiet = job;
  quiet.run.only_plans = true;
  quiet.manager.on_warning = once_each(nullptr);
  complete_stencil(quiet);
  return JobInputs(quiet, JobFields(quiet)).needs();
}

JobReport run_job(const Job& job) {
  return JobRunner().run(job);
}

JobRunner::JobRunner() : spare_(std::make_shared<SpareManager>()) {}

JobReport JobRunner::run(const Job& job) const {
  return run_observed_job(job, nullptr, *spare_);
}

JobReport run_observed_job(Job job, std::shared_ptr<RunObserver> observer,
                           SpareManager& spare) try {
  const Stopwatch watch;
  job.manager.ranks = ranks_or_lone(job.manager.ranks);
  require_one_job(job);
  job.manager.host_memory = host_budget_of(job.manager);
  job.manager.on_warning = once_each(writes_files(job) ? job.manager.on_warning : nullptr);
  if (std::optional<Stencil> retired = retired_stencil_to_resume(job)) {
    job.manager.on_warning(
        fmt::format("the checkpoint is of an earlier release's {}, whose text is used to finish "
                    "the job. Start afresh to have the corrected one.",
                    quote(retired->origin())));
    job.stencil = std::move(retired);
  }
  const std::vector<std::filesystem::path> table_files = complete_stencil(job);
  const std::shared_ptr<TraceFile> trace = start_trace(job);
  JobReport report;
  {
    // The manager's last spans come as it ends.
    JobRun run(job, table_files, std::move(observer), spare);
    report = run.run();
    report.seconds = watch.seconds();
  }
  if (trace && !report.checkpoints.was_finished) trace->commit();
  return report;
} catch (...) {
  std::rethrow_exception(abandon(*ranks_or_lone(job.manager.ranks), std::current_exception()));
}

}  // namespace chunkrun
