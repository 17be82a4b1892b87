#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "job_arguments.hpp"
#include "narrator.hpp"
#include "report.hpp"
#include "trace_file.hpp"

namespace chunkrun::tool {
namespace {

struct RunCommand {
  JobArguments arguments;
  std::optional<std::string> trace;
  bool json = false;
  bool quiet = false;
  std::string command_line;

  void describe(Usage& usage);
  int operator()(const std::stop_token& stop) const;
};

void RunCommand::describe(Usage& usage) {
  arguments.describe(usage);
  usage.text("--trace", "FILE", trace, "Saves a timeline that Perfetto opens");
  describe_report_flags(usage, json, quiet);
  usage.command_line = &command_line;
  usage.examples = {
      "chunkrun run dem.h5:/elevation -o smooth.h5 --stencil heat --steps 1000",
      "chunkrun run dem.nc --stencil terrain -o slope=out.nc -o hillshade=out.nc",
      "chunkrun run z=dem.nc -o relief.nc --expr 'relief = max(z[-2..2,-2..2]) - "
      "min(z[-2..2,-2..2])'",
      "chunkrun run 'sst.nc:/sst[0:30]' -o filled.nc --stencil gap-fill --boundary x=wrap"};
}

int RunCommand::operator()(const std::stop_token& stop) const {
  Job job = arguments.job();
  job.history = command_line;
  job.run.stop = stop;
  std::optional<TraceFile> timeline;
  if (trace) {
    job.other_outputs.emplace_back(*trace);
    timeline.emplace(*trace, job.if_exists);
    job.manager.on_span = [&](const Span& span) { timeline->add(span); };
  }

  Narrator narrator(job.manager.devices, job.run, quiet);

  job.manager.on_warning = [&](const std::string& message) { narrator.warn(message); };
  const JobReport report = run_job(job);
  if (timeline) timeline->commit();
  narrator.finish();
  if (!quiet) std::cerr << tool::describe(report);
  if (json) print(to_json(report));
  if (report.run.converged.value_or(!arguments.stencil.until)) return 0;
  warn(fmt::format("{} did not hold within {} steps. The result so far was written.",
                   arguments.stencil.until ? "--until" : "the stencil's `until`",
                   report.run.steps));
  constexpr int not_converged = 3;
  return not_converged;
}

}  // namespace

Subcommand run_subcommand() {
  return make_subcommand<RunCommand>("run", "Runs a stencil on HDF5 and NetCDF grids");
}

}  // namespace chunkrun::tool
