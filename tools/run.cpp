#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "narrator.hpp"
#include "report.hpp"
#include "stencil_arguments.hpp"

namespace chunkrun::tool {
namespace {

struct RunCommand {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<std::string> preview;
  StencilArguments stencil;
  StepArguments steps;
  DeviceArguments device;
  bool force = false;
  bool json = false;
  bool quiet = false;

  void describe(Usage& usage);
  int operator()(const std::stop_token& stop) const;
};

void RunCommand::describe(Usage& usage) {
  usage.words("[NAME=]FILE[:/DATASET]...", inputs,
              "Each input is a grid to start from. NAME is the stencil's field.");
  usage.texts("-o,--output", "[NAME=]FILE[:/DATASET]", outputs, "A field to save; repeatable");
  stencil.describe(usage);
  steps.describe(usage, "Steps to take (default 1, or 1000000 with --until; 0 copies)");
  device.describe(usage, "80% of a GPU, or a quarter of the host for a CPU");
  usage.text("--preview", "FILE.png", preview, "Saves a picture of the result");
  usage.flag("--force", force, "Replaces outputs that exist");
  describe_report_flags(usage, json, quiet);
  usage.examples = {
      "chunkrun run dem.h5:/elevation -o smooth.h5 --stencil heat --steps 1000",
      "chunkrun run z=dem.nc -o slope.h5 --expr 'slope = hypot(z[0,1] - z, z[1,0] - z)'"};
}

int RunCommand::operator()(const std::stop_token& stop) const {
  Job job{.preview = preview,
          .if_exists = force ? IfExists::replace : IfExists::refuse,
          .stencil = stencil.stencil(),
          .boundary = stencil.boundary(),
          .precision = stencil.precision(),
          .kernel = stencil.kernel(),
          .run = steps.run_options(stencil.until ? 1'000'000 : 1)};
  for (const std::string& input : inputs) job.inputs.push_back(DatasetSpec::parse(input));
  for (const std::string& output : outputs) {
    if (output.starts_with('-'))
      throw UsageError("-o needs a file, but is followed by an option. Write ./" + output +
                       " for a file of that name.");
    job.outputs.push_back(DatasetSpec::parse(output));
  }
  job.manager = device.manager_options();
  job.run.stop = stop;

  Narrator narrator(job.manager.devices, job.run, quiet);
  const JobReport report = run_job(job);
  narrator.finish();
  if (!quiet) std::cerr << tool::describe(report);
  if (json) print(to_json(report));
  if (!stencil.until || report.run.converged.value_or(false)) return 0;
  warn("--until did not hold within " + std::to_string(report.run.steps) +
       " steps. The result so far was written.");
  constexpr int not_converged = 3;
  return not_converged;
}

}  // namespace

Subcommand run_subcommand() {
  return make_subcommand<RunCommand>("run", "Runs a stencil on HDF5 grids");
}

}  // namespace chunkrun::tool
