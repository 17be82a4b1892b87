#include <fmt/core.h>

#include <chunkrun/api/job.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/units.hpp>

#include "job_outputs.hpp"

namespace chunkrun {
namespace {

Inputs open_inputs(const std::vector<DatasetSpec>& specs) {
  Inputs inputs;
  for (const DatasetSpec& spec : specs) {
    const Shape shape =
        inputs.try_emplace(spec.field, spec.file, spec.dataset).first->second.shape();
    const Shape first = inputs.at(specs.front().field).shape();
    if (shape == first) continue;
    throw UsageError(fmt::format("the inputs must have one shape, but '{}' is {} and '{}' is {}.",
                                 specs.front().field, format_shape(first), spec.field,
                                 format_shape(shape)));
  }
  return inputs;
}

ElementType compute_type(const Job& job, const Inputs& inputs) {
  const bool needs_float64 = std::any_of(inputs.begin(), inputs.end(), [](const auto& input) {
    return compute_type_for(input.second.stored_type()) == ElementType::float64;
  });
  return job.precision.value_or(needs_float64 ? ElementType::float64 : ElementType::float32);
}

// All of the job's operators are checked together, so that a refusal names a budget for them all.
void require_device_budget(const Job& job, const JobFields& names, Shape shape,
                           const StencilOptions& options) {
  if (!job.stencil || !job.manager.device_memory || job.run.steps < 1 ||
      job.run.epoch.value_or(1) < 1)
    return;
  const Machine machine{.budget = *job.manager.device_memory};
  const Tiling tiling(shape, job.manager.tile.value_or(default_tile(shape, machine.budget)));
  std::vector<Workload> workloads{{tiling, job.stencil->step_operator(options).rule->footprint(),
                                   std::min(job.run.steps, max_steps), job.run.epoch,
                                   !job.manager.tile}};
  for (const BoundOperator& init : job.stencil->init_operators(names.input_names(), options)) {
    workloads.push_back({tiling, init.rule->footprint(), 1, std::nullopt, !job.manager.tile});
  }
  require_budget(workloads, machine);
}

}  // namespace

JobReport run_job(const Job& job) {
  const Stopwatch watch;
  const JobFields names(job);
  Inputs inputs = open_inputs(names.inputs);
  JobOutputs outputs(job, names, inputs);
  JobReport report{.shape = inputs.begin()->second.shape(),
                   .type = compute_type(job, inputs),
                   .steps = job.run.steps};
  require_host_memory(report.shape, report.type,
                      job.stencil ? std::ssize(job.stencil->fields()) : std::ssize(inputs));
  const StencilOptions options{.boundary = job.boundary, .type = report.type, .kernel = job.kernel};
  require_device_budget(job, names, report.shape, options);

  ChunkManager manager(job.manager);
  Fields fields;
  for (const auto& [name, input] : inputs)
    fields.emplace(name, manager.attach(input.source(report.type)));
  if (job.stencil) add_missing_fields(manager, *job.stencil, fields, options);
  if (job.run.steps == 0 && !job.precision) {
    for (const auto& [name, input] : inputs) {
      if (!input.is_encoded()) fields.at(name) = manager.attach(input.source(input.stored_type()));
    }
  }
  // Each file then closes, and frees its cache, as soon as its last tile has been read.
  inputs.clear();

  if (job.stencil && job.run.steps != 0)
    report.run = simulate(manager, *job.stencil, fields, job.run, options).get();
  report.statistics = outputs.write(manager, fields, job.run.stop);
  report.seconds = watch.seconds();
  return report;
}

}  // namespace chunkrun
