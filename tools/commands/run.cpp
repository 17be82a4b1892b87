#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/kernels/better_jobs.hpp>
#include <chunkrun/paging/network.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "arguments/job_arguments.hpp"
#include "commands/commands.hpp"
#include "process/compile_notice.hpp"
#include "reporting/narrator.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

constexpr int stopped_with_checkpoint = 75;

std::string outcome_of(const Job& job, const JobReport& report) {
  const CheckpointReport& checkpoints = report.checkpoints;
  if (checkpoints.was_finished)
    return "done:   the job was already finished, and its outputs are in place\n";
  if (report.run.was_interrupted) return "";
  if (checkpoints.resumed_at && report.updates == 0)
    return fmt::format("done:   wrote the outputs of step {} from the checkpoint\n",
                       report.run.steps);
  if (!job.checkpoints) return tool::describe(report);
  return fmt::format("{}saved:  {}, written in {}\n", tool::describe(report),
                     counted(checkpoints.written, "checkpoint"),
                     format_duration(checkpoints.seconds));
}

std::string stop_notice(const Job& job, const CheckpointReport& checkpoints) {
  if (checkpoints.written == 0 && !checkpoints.resumed_at)
    return "chunkrun: stopped by a signal before the first step. Run the same command again.\n";
  return fmt::format(
      "chunkrun: stopped {}, with a checkpoint in {}. Run it again with --resume to go on.\n",
      checkpoints.was_asked_to_stop ? "by a signal" : "for the time limit",
      quote(job.checkpoints->folder.string()));
}

struct RunCommand {
  std::shared_ptr<Ranks> ranks;
  JobArguments arguments;
  std::optional<std::string> trace;
  bool json = false;
  bool quiet = false;
  std::string command_line;

  void describe(Usage& usage);
  int operator()(const StopSignals& signals) const;
};

void RunCommand::describe(Usage& usage) {
  arguments.describe(usage);
  usage.text("--trace", "FILE", trace, "Saves a timeline that Perfetto opens");
  describe_report_flags(usage, json, quiet);
  usage.command_line = &command_line;
  usage.examples = {
      "chunkrun run dem.h5:/elevation -o smooth.h5 --stencil heat --steps 1000",
      "chunkrun run dem.nc --stencil terrain -o slope=out.nc -o hillshade=out.nc",
      "chunkrun run z=dem.nc -o relief.nc --expr 'relief = max(z[box(2)]) - min(z[box(2)])'",
      "chunkrun run --size 512x512 --stencil cavity.stencil --steps 9000 -o rho=end.nc",
      "chunkrun run plate.nc --stencil heat --steps 500 --record 'heat=grid_sum(u)' -o heat=sum.nc",
      "chunkrun run 'sst.nc:/sst[0:30]' -o smooth.nc --stencil median --boundary x=wrap"};
}

int RunCommand::operator()(const StopSignals& signals) const {
  Job job = arguments.job();
  job.history = command_line;
  job.run.stop = signals.token();
  job.manager.ranks = ranks;
  if (ranks) job.manager.devices = own_devices(*ranks, job.manager.devices);
  job.trace = trace;

  Narrator narrator(job.manager.devices, job.run, quiet,
                    job.stencil && job.stencil->has_stop_test());

  job.manager.on_warning = [&](const std::string& message) { narrator.warn(message); };
  CompileNotice notice(signals, quiet, std::bind_front(&Narrator::say, &narrator));
  job.on_compiling = std::ref(notice);
  if (job.checkpoints) {
    notice.end_with(
        "chunkrun: stopped by a signal while compiling. Run it again with --resume to go on.\n",
        stopped_with_checkpoint);
    job.checkpoints->on_resume = [&](std::int64_t step, double share_done) {
      if (!quiet) std::cerr << fmt::format("resume: from the checkpoint of step {}\n", step);
      narrator.resume_at(share_done);
    };
  }
  const JobReport report = run_job(job);
  narrator.finish();
  if (!quiet) {
    for (const auto& [field, step] : report.shared_steps)
      std::cerr << fmt::format("input:  {} was step {} of a running job\n", field, step);
    std::cerr << outcome_of(job, report) << tool::describe(report.records, report.slices);
    for (const OutputReport& output : report.outputs) {
      if (const std::string clause = nodata_clause(output.nodata); !clause.empty())
        std::cerr << fmt::format("output: {} is {}{}\n", output.spec.field, name_of(output.type),
                                 clause);
    }
  }
  if (json) print(to_json(job, report));
  if (report.run.was_interrupted) {
    std::cerr << stop_notice(job, report.checkpoints);
    return stopped_with_checkpoint;
  }

  if (report.run.converged.value_or(!arguments.stencil.until)) return 0;
  warn(fmt::format("{} did not hold within {} steps. The result so far was written.{}",
                   arguments.stencil.until ? "--until" : "the stencil's `until`", report.run.steps,
                   job.stencil ? better_job_than(job.stencil->origin()) : ""));
  return not_converged;
}

}  // namespace

Subcommand run_subcommand(const std::shared_ptr<Ranks>& ranks) {
  return make_subcommand<RunCommand>(
      "run", "Runs a stencil on HDF5, NetCDF, Zarr and GeoTIFF grids", {.ranks = ranks});
}

}  // namespace chunkrun::tool
