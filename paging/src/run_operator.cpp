#include "run_operator.hpp"

#include <fmt/core.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/units.hpp>

#include "sweep.hpp"

namespace chunkrun {
namespace {

void check_request(const Footprint& footprint, const Run& run) {
  const RunOptions& options = run.options;
  if (options.steps < 0 || options.steps > max_steps) {
    throw UsageError(
        fmt::format("the steps must be from 0 to {}, not {}.", max_steps, options.steps));
  }
  if (options.epoch && *options.epoch < 1)
    throw UsageError(fmt::format("an epoch must have at least 1 step, not {}.", *options.epoch));
  if (run.grids.empty() || run.grids.size() != footprint.fields.size()) {
    throw UsageError(fmt::format("the operator has {} fields, but was given {} grids.",
                                 footprint.fields.size(), run.grids.size()));
  }
  constexpr std::int64_t most_reach = std::int64_t{1} << 20;
  const Shape reach = footprint.reach;
  if (footprint.written_count() == 0 || std::min(reach.rows, reach.cols) < 0 ||
      std::max(reach.rows, reach.cols) > most_reach) {
    throw UsageError("an operator must write a field, and have a reach from 0 to 2^20.");
  }
  require_real(footprint.type);
  require_alike(run.grids, footprint.type);
  for (const GridState* grid : run.grids) {
    if (std::count(run.grids.begin(), run.grids.end(), grid) > 1)
      throw UsageError("one grid cannot serve as two fields of a run.");
  }
}

Machine machine_of(DeviceTier& tier, std::int64_t totals_bytes) {
  const DeviceInfo& device = tier.context().device();
  Machine machine{.budget = tier.budget(),
                  .reserved_bytes = tier.committed_bytes() + totals_bytes,
                  .max_buffer_bytes = device.max_buffer_bytes,
                  .shares_host_memory = tier.link().transfer() == Transfer::shared};
  if (device.kind == DeviceKind::cpu) {
    machine.copy_bytes_per_second =
        6e9 * static_cast<double>(std::min<std::int64_t>(device.compute_units, 8));
    machine.command_seconds = 20e-6;
  }
  if (tier.link().transfer() == Transfer::staged) machine.link_bytes_per_second = 8e9;
  return machine;
}

bool are_one_model(const std::vector<DeviceInfo>& devices) {
  return std::all_of(devices.begin(), devices.end(), [&](const DeviceInfo& device) {
    return device.name == devices.front().name && device.driver == devices.front().driver;
  });
}

// The tiles that the device would take in, and the new versions made while old ones are still kept.
std::int64_t most_useful_slots(const Workload& work, const Plan& plan, const Run& run,
                               const DeviceTier& device) {
  const Box band = plan.bands[device.index()].tiles;
  const Shape margin = work.footprint.reach * plan.epoch;
  const std::int64_t with_halo =
      std::min(band.rows() + 2 * ceil_div(margin.rows, plan.tile.rows), work.tiling.counts().rows) *
      std::min(band.cols() + 2 * ceil_div(margin.cols, plan.tile.cols), work.tiling.counts().cols);
  std::int64_t slots =
      plan.window_count == 1 && !work.check_every ? 0 : with_halo * work.footprint.written_count();
  for (const GridState* grid : run.grids) {
    // A tile that another grid shares stays when this one's version goes.
    slots += std::max<std::int64_t>(
        0,
        with_halo - std::count_if(grid->tiles.begin(), grid->tiles.end(), [&](const TileRef& tile) {
          return tile.use_count() == 1 && device.holds(*tile);
        }));
  }
  return slots;
}

// A device may have less free than its budget, if other programs use it too.
Plan plan_and_reserve(Store& store, const Workload& work, const Run& run,
                      std::vector<Machine>& machines) {
  const std::vector<Machine> asked = machines;
  const std::int64_t slot = slot_bytes(work.tiling, work.footprint.type);
  Plan plan = make_plan(work, machines);
  for (std::size_t i = 0; i < machines.size();) {
    DeviceTier& device = store.devices()[i];
    const Band& band = plan.bands[i];
    const std::int64_t slots = most_useful_slots(work, plan, run, device);
    try {
      if (!band.tiles.empty()) {
        device.reserve_windows(plan.buffer_count, band.buffer_bytes);
        // The windows may have displaced tiles, so the count is taken again.
        device.reserve_slots(slot, most_useful_slots(work, plan, run, device), 1);
      }
      ++i;
    } catch (const DeviceMemoryError&) {
      machines[i].budget =
          std::min(machines[i].budget, plan.buffer_count * band.buffer_bytes + slots * slot) / 4 *
          3;
      if (!fits_budget(work, machines[i])) throw;
      device.lower_budget(machines[i].budget);
      plan = make_plan(work, machines);
      i = 0;
    }
  }
  for (std::size_t i = 0; i < machines.size(); ++i) {
    if (machines[i].budget == asked[i].budget) continue;
    store.warn(fmt::format(
        "{} has less free memory than its budget, which is now {}. The result is not affected.",
        store.options().devices[i].name, format_size(machines[i].budget)));
  }
  return plan;
}

// Times a launch on whatever the device's window buffers hold.
double measure_speed(DeviceTier& device, WindowKernel& kernel, const Workload& work,
                     const Band& band) {
  std::vector<cl_mem> before;
  std::vector<cl_mem> after;
  const Memory* buffer = device.windows().data();
  for (const FieldAccess& field : work.footprint.fields) {
    before.push_back((buffer++)->buffer.get());
    after.push_back(field.written ? (buffer++)->buffer.get() : nullptr);
  }
  constexpr std::int64_t longest_side = 4096;
  const Box window = Box::of(band.window)
                         .clipped(Box::of(work.tiling.grid()))
                         .clipped({0, 0, longest_side, longest_side});
  const Launch launch{.window = window,
                      .target = window,
                      .pitch = band.pitch,
                      .steps = kernel.profile().fused_steps,
                      .before = before,
                      .after = after};
  const cl::Queue queue = device.context().make_queue();
  return static_cast<double>(window.cells() * launch.steps) / best_seconds_of(3, [&] {
           kernel.enqueue(queue.get(), launch);
           cl::wait(cl::marker(queue.get()).get());
         });
}

// Old and new versions of a field overlap by a row of windows, or wholly if a stop test may replay.
void require_scratch(Store& store, const Workload& work, const Plan& plan, const Run& run) {
  const bool streams_through =
      plan.epoch == work.steps && run.options.discards_grids && !work.check_every;
  if (streams_through || are_all_resident(plan.bands)) return;
  const auto tiles =
      static_cast<double>(work.tiling.size()) * static_cast<double>(work.footprint.written_count());
  const double overlap =
      std::min(1.0, static_cast<double>(plan.window.rows) / static_cast<double>(plan.grid.rows));
  const double bytes = tiles * (1 + (work.check_every ? 1 : overlap)) *
                       static_cast<double>(slot_bytes(work.tiling, work.footprint.type));
  if (bytes > static_cast<double>(work.host_bytes))
    store.host().scratch().require(static_cast<std::int64_t>(bytes));
}

}  // namespace

RunSummary run_operator(Store& store, const Run& run) {
  const RunOptions& options = run.options;
  store.check(options.stop);
  const StopTest* test = run.rule->stop_test();
  const Workload work{
      .tiling = run.grids.empty() ? Tiling({1, 1}, {1, 1}) : run.grids.front()->tiling,
      .footprint = run.rule->footprint(),
      .steps = options.steps,
      .epoch = options.epoch,
      .tile_follows_budget = !store.options().tile,
      .check_every = test != nullptr ? std::optional(test->interval()) : std::nullopt,
      .host_bytes = store.host().cell_budget()};
  check_request(work.footprint, run);
  RunSummary summary{.plan = {.grid = work.tiling.grid(), .tile = work.tiling.tile()}};
  std::vector<std::unique_ptr<WindowKernel>> kernels;
  std::deque<WordBuffer> totals;
  if (options.steps > 0) {
    const std::int64_t totals_words =
        test != nullptr ? most_checks_in_epoch(work) * test->word_count() : 0;
    std::vector<Machine> machines;
    // A refusal should not wait for the compiler.
    for (DeviceTier& device : store.devices())
      require_budget({work}, machines.emplace_back(machine_of(device, 8 * totals_words)));
    for (DeviceTier& device : store.devices()) {
      kernels.push_back(
          run.rule->compile(device.context(), work.tiling.grid(),
                            std::min(options.steps, options.epoch.value_or(options.steps))));
      machines[device.index()].kernel = kernels.back()->profile();
      device.copier();
      if (test != nullptr) totals.emplace_back(device, totals_words);
    }
    summary.kernel = machines.front().kernel.name;
    summary.plan = plan_and_reserve(store, work, run, machines);
    if (!are_one_model(store.options().devices)) {
      if (work.footprint.depends_on_device) {
        store.warn(
            "the devices are of different models, so the last bits of exp, sin and their kin "
            "depend on which one computes a cell.");
      }
      for (DeviceTier& device : store.devices()) {
        const Band& band = summary.plan.bands[device.index()];
        if (!device.measured_speed && !band.tiles.empty())
          device.measured_speed = measure_speed(device, *kernels[device.index()], work, band);
        if (device.measured_speed)
          machines[device.index()].kernel.updates_per_second = *device.measured_speed;
      }
      summary.plan = plan_and_reserve(store, work, run, machines);
    }
    require_scratch(store, work, summary.plan, run);
    if (options.on_start) options.on_start(summary.plan, summary.kernel);
  }

  const Stopwatch watch;
  Sweep sweep(store, run, work, summary.plan, kernels, totals);
  store.perform([&] { sweep.run(summary); });
  summary.seconds = watch.seconds();
  return summary;
}

}  // namespace chunkrun
