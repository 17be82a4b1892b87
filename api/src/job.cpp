#include <fmt/core.h>

#include <chunkrun/api/job.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/units.hpp>

#include "job_outputs.hpp"

namespace chunkrun {
namespace {

Inputs open_inputs(const std::vector<DatasetSpec>& specs, std::int64_t cache_bytes) {
  Inputs inputs;
  for (const DatasetSpec& spec : specs) {
    const Shape shape =
        inputs
            .try_emplace(spec.field, spec.file, spec.dataset,
                         InputOptions{.slice = spec.slice, .most_cache_bytes = cache_bytes})
            .first->second.shape();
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
void require_device_budget(const Job& job, const ManagerOptions& manager, const JobFields& names,
                           Shape shape, const StencilOptions& options) {
  if (!job.stencil || !job.manager.device_memory || job.run.steps < 1 ||
      job.run.epoch.value_or(1) < 1)
    return;
  const Machine machine{.budget = *job.manager.device_memory};
  const Tiling tiling(shape, job.manager.tile.value_or(default_tile(
                                 shape, std::min(machine.budget, *manager.host_memory),
                                 std::max<std::int64_t>(1, std::ssize(manager.devices)))));
  const std::shared_ptr<const TileOperator> step = job.stencil->step_operator(options).rule;
  // Only the manager knows what else a stop test needs, so it alone must be left to refuse.
  if (step->stop_test() != nullptr) return;
  std::vector<Workload> workloads{{tiling, step->footprint(), std::min(job.run.steps, max_steps),
                                   job.run.epoch, !job.manager.tile}};
  for (const BoundOperator& init : job.stencil->init_operators(names.input_names(), options)) {
    workloads.push_back({tiling, init.rule->footprint(), 1, std::nullopt, !job.manager.tile});
  }
  require_budget(workloads, machine);
}

}  // namespace

std::int64_t input_cache_budget(const ManagerOptions& options, std::int64_t input_count) {
  const std::int64_t budget = options.host_memory.value_or(default_host_budget());
  // With less, each small tile would have its whole chunk decoded again.
  constexpr std::int64_t least = 16 * mebibyte;
  return std::clamp(budget / 4, least, 2 * gibibyte) / input_count;
}

std::int64_t host_budget_beside(const ManagerOptions& options, std::int64_t cache_bytes) {
  const std::int64_t budget = options.host_memory.value_or(default_host_budget());
  return budget - (budget < 8 * mebibyte ? 0 : std::min(cache_bytes, budget / 4));
}

JobReport run_job(const Job& job) {
  const Stopwatch watch;
  const JobFields names(job);
  Inputs inputs =
      open_inputs(names.inputs, input_cache_budget(job.manager, std::ssize(names.inputs)));
  JobOutputs outputs(job, names, inputs);
  JobReport report{.shape = inputs.begin()->second.shape(), .type = compute_type(job, inputs)};
  const StencilOptions options{.boundary = job.boundary, .type = report.type, .kernel = job.kernel};
  ManagerOptions manager_options = job.manager;
  std::int64_t cache_bytes = 0;
  for (const auto& input : inputs) cache_bytes += input.second.cache_bytes();
  manager_options.host_memory = host_budget_beside(job.manager, cache_bytes);
  require_device_budget(job, manager_options, names, report.shape, options);

  ChunkManager manager(manager_options);
  Fields fields;
  for (const auto& [name, input] : inputs)
    fields.emplace(name, manager.attach(input.source(report.type)));
  if (job.stencil) add_missing_fields(manager, *job.stencil, fields, options);
  if (job.run.steps == 0 && !job.precision) {
    for (const auto& [name, input] : inputs) {
      if (!input.is_encoded()) fields.at(name) = manager.attach(input.source(input.stored_type()));
    }
  }
  // Each file then closes, and frees its cache, when its last tile goes.
  inputs.clear();

  RunOptions run = job.run;
  run.outputs = outputs.sinks_for(fields);
  run.discards_grids = true;
  if (job.run.steps != 0) {
    report.run = simulate(manager, *job.stencil, fields, run, options).get();
  } else {
    for (const RunOutput& output : run.outputs) output.grid.write_to(output.sink, run.stop).get();
  }
  outputs.commit();
  report.statistics = manager.statistics().get();
  if (job.preview)
    report.statistics.bytes_written -=
        report.shape.cells() * size_of(fields.at(names.previewed).type());
  report.seconds = watch.seconds();
  return report;
}

}  // namespace chunkrun
