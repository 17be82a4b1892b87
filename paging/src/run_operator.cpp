#include "run_operator.hpp"

#include <fmt/core.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/units.hpp>

#include "sweep.hpp"

namespace chunkrun {
namespace {

void check_request(const Footprint& footprint, const std::vector<GridState*>& grids,
                   const RunOptions& options) {
  if (options.steps < 0 || options.steps > max_steps) {
    throw UsageError(
        fmt::format("the steps must be from 0 to {}, not {}.", max_steps, options.steps));
  }
  if (options.epoch && *options.epoch < 1) {
    throw UsageError(fmt::format("an epoch must have at least 1 step, not {}.", *options.epoch));
  }
  if (footprint.type != ElementType::float32 && footprint.type != ElementType::float64) {
    throw UsageError("an operator must compute in float32 or float64.");
  }
  if (grids.empty() || grids.size() != footprint.fields.size()) {
    throw UsageError(fmt::format("the operator has {} fields, but was given {} grids.",
                                 footprint.fields.size(), grids.size()));
  }
  for (const GridState* grid : grids) {
    if (grid->tiling != grids.front()->tiling || grid->type != footprint.type) {
      throw UsageError(fmt::format("the grids of this run must all be {} {}, but one is {} {}.",
                                   format_shape(grids.front()->tiling.grid()),
                                   name_of(footprint.type), format_shape(grid->tiling.grid()),
                                   name_of(grid->type)));
    }
    if (std::count(grids.begin(), grids.end(), grid) > 1) {
      throw UsageError("one grid cannot serve as two fields of a run.");
    }
  }
}

Machine machine_of(Store& store) {
  const DeviceInfo& device = store.context().device();
  Machine machine{.budget = store.device().budget(),
                  .reserved_bytes = store.device().link_bytes(),
                  .max_buffer_bytes = device.max_buffer_bytes,
                  .shares_host_memory = store.transfer() == Transfer::shared};
  if (device.kind == DeviceKind::cpu) {
    machine.copy_bytes_per_second =
        6e9 * static_cast<double>(std::min<std::int64_t>(device.compute_units, 8));
    machine.command_seconds = 20e-6;
  }
  if (store.transfer() == Transfer::staged) machine.link_bytes_per_second = 8e9;
  return machine;
}

// Every field's tiles, and the new versions that are made while old ones are still to be read.
std::int64_t most_useful_slots(const Workload& workload, const Plan& plan) {
  const bool one_window = plan.window_counts.cells() == 1;
  return workload.tiling.counts().cells() *
         (one_window ? std::ssize(workload.footprint.fields) : plan.buffer_count);
}

// A device may have less free than its budget, if other programs use it too.
Plan plan_and_reserve(Store& store, const Workload& workload, Machine machine,
                      const ManagerOptions& manager_options) {
  DeviceTier& device = store.device();
  const std::int64_t first_budget = machine.budget;
  Plan plan = make_plan(workload, machine);
  while (true) {
    const std::int64_t slot = slot_bytes(workload.tiling, workload.footprint.type);
    const std::int64_t slots = most_useful_slots(workload, plan);
    try {
      device.reserve_windows(plan);
      device.reserve_slots(slot, slots);
      break;
    } catch (const DeviceMemoryError&) {
      const std::int64_t wanted = plan.buffer_count * plan.buffer_bytes + slots * slot;
      machine.budget = std::min(machine.budget, wanted) / 4 * 3;
      if (!fits_budget(workload, machine)) throw;
      device.lower_budget(machine.budget);
      plan = make_plan(workload, machine);
    }
  }
  if (machine.budget < first_budget && manager_options.on_warning) {
    manager_options.on_warning(fmt::format(
        "{} has less free memory than its budget, which is now {}. The result is not affected.",
        store.context().device().name, format_size(machine.budget)));
  }
  return plan;
}

}  // namespace

RunSummary run_operator(Store& store, const TileOperator& rule,
                        const std::vector<GridState*>& grids, const RunOptions& options,
                        const ManagerOptions& manager_options) {
  const Footprint footprint = rule.footprint();
  check_request(footprint, grids, options);
  const Workload workload{.tiling = grids.front()->tiling,
                          .footprint = footprint,
                          .steps = options.steps,
                          .epoch = options.epoch,
                          .tile_follows_budget = !manager_options.tile};
  if (options.steps == 0)
    return {.plan = {.grid = workload.tiling.grid(), .tile = workload.tiling.tile()}};

  Machine machine = machine_of(store);
  // A refusal should not wait for the compiler.
  require_budget({workload}, machine);
  const std::unique_ptr<WindowKernel> kernel =
      rule.compile(store.context(), workload.tiling.grid(),
                   std::min(options.steps, options.epoch.value_or(options.steps)));
  machine.kernel = kernel->profile();
  store.copier();
  RunSummary summary{.plan = plan_and_reserve(store, workload, machine, manager_options),
                     .kernel = machine.kernel.name};
  if (options.on_start) options.on_start(summary.plan, summary.kernel);

  const Stopwatch watch;
  store.perform([&] { Sweep(store, workload, summary.plan, *kernel, grids, options).run(); });
  summary.seconds = watch.seconds();
  return summary;
}

}  // namespace chunkrun
