#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "narrator.hpp"
#include "report.hpp"

namespace chunkrun::tool {

void RunCommand::operator()(const std::stop_token& stop) const {
  Job job{.preview = preview,
          .if_exists = force ? IfExists::replace : IfExists::refuse,
          .stencil = stencil.stencil(),
          .boundary = stencil.boundary(),
          .precision = stencil.precision(),
          .kernel = stencil.kernel(),
          .run = steps.run_options()};
  for (const std::string& input : inputs) job.inputs.push_back(DatasetSpec::parse(input));
  for (const std::string& output : outputs) job.outputs.push_back(DatasetSpec::parse(output));
  job.manager = device.manager_options();
  job.run.stop = stop;

  Narrator narrator(*job.manager.device, job.run, quiet);
  const JobReport report = run_job(job);
  narrator.finish();
  if (!quiet) std::cerr << describe(report);
  if (json) print(to_json(report));
}

}  // namespace chunkrun::tool
