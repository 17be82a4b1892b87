#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "narrator.hpp"
#include "report.hpp"

namespace chunkrun::tool {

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
  if (!quiet) std::cerr << describe(report);
  if (json) print(to_json(report));
  if (!stencil.until || report.run.converged.value_or(false)) return 0;
  warn("--until did not hold within " + std::to_string(report.run.steps) +
       " steps. The result so far was written.");
  constexpr int not_converged = 3;
  return not_converged;
}

}  // namespace chunkrun::tool
