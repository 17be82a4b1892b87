#include "job/job_ranks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>

namespace chunkrun {

bool writes_files(const Job& job) {
  return job.manager.ranks->rank() == 0;
}

// Processes that were meant as separate jobs would otherwise make one output from all their inputs.
void require_one_job(const Job& job) {
  std::string outline =
      fmt::format("{} {} {}\n{}\n", job.run.steps, job.checkpoints.has_value(),
                  job.preview.has_value(), job.stencil ? job.stencil->text() : "");
  outline += fmt::format("{} {}\n", job.raw, job.align == Align::position);
  outline += fmt::format("{} {} {}\n", job.seed, job.record_every, fmt::join(job.records, "\n"));
  if (job.stencil) outline += fmt::format("{}\n", fmt::join(job.stencil->added_records(), "\n"));
  if (job.size) outline += GridSize{*job.size, job.planes}.text();
  if (job.format) outline += name_of(*job.format);
  for (const Stencil::Param& param :
       job.stencil ? job.stencil->params() : std::vector<Stencil::Param>{})
    outline += fmt::format("{}\n", param.value);
  for (const auto* specs : {&job.inputs, &job.outputs, &job.tables}) {
    for (const DatasetSpec& spec : *specs) {
      outline += fmt::format("{}={}:{}{}\n", spec.field, spec.file.string(), spec.dataset,
                             spec.slice.text());
    }
  }
  if (!job.manager.ranks->are_alike(outline)) {
    throw UsageError(
        "the ranks were given different inputs, outputs, stencils or steps. Give them all the "
        "same, or set CHUNKRUN_MPI=off if each one is a job of its own.");
  }
  if (job.manager.ranks->count() == 1) return;
  if (job.share)
    throw UsageError("a job on several ranks cannot be shared, since no node has all of its grid.");
  for (const DatasetSpec& input : job.inputs) {
    if (!input.shared_job) continue;
    throw UsageError(
        "several ranks cannot read a running job, since each might be given another step. Copy it "
        "to a file first, with a job of no steps.");
  }
}

void pool_oddities(const Job& job, Oddities& oddities) {
  for (std::atomic<bool>* found : {&oddities.has_infinity, &oddities.has_nan})
    *found = job.manager.ranks->any(*found);
}

}  // namespace chunkrun
