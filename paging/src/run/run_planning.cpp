#include "run/run_planning.hpp"

#include <fmt/format.h>

#include <chunkrun/core/drivers.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>

#include "passes/lending.hpp"
#include "tuning/tuning.hpp"

namespace chunkrun {
namespace {

SideWords needed_words(const Workload& work, const TileOperator& rule) {
  SideWords words;
  words.totals = most_checks_in_epoch(work) * tallied_words(rule);
  words.workspace = std::ssize(rule.constants());
  if (const Meetings* meetings = rule.meetings())
    words.workspace += (meetings->count() + 1) * meetings->word_count();
  if (const StepTable* table = rule.step_table())
    words.table = table->word_count(std::min(work.steps, work.longest_epoch));
  return words;
}

// A step table or the records' totals take a small share of the budgets, and so limit the epoch.
// The host has a few copies.
std::int64_t how_many_fit(std::int64_t words_in_each, const Store::Means& means) {
  const std::int64_t budget = std::min(means.device_budget, means.host_budget);
  const std::int64_t words = std::clamp(budget / 32, 4 * kibibyte, 64 * mebibyte) / 8;
  return words_in_each < 1 ? max_steps : std::max<std::int64_t>(1, words / words_in_each);
}

Machine machine_of(DeviceTier& tier, const SideWords& words) {
  const DeviceInfo& device = tier.context().device();
  Machine machine{.budget = tier.budget(),
                  .reserved_bytes = tier.committed_bytes() + 8 * words.all(),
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

// Of each field, in one window with its margins.
std::int64_t tiles_in_window(const Plan& plan) {
  return (ceil_div(plan.window.rows, plan.tile.rows) + 1) *
         (ceil_div(plan.window.cols, plan.tile.cols) + 1);
}

// Where tiles pass through the host and are dropped, a read would take the block of a write that
// has yet to run, unless a few windows' blocks are free.
std::int64_t spare_host_blocks(const Workload& work, const RunRequest& run,
                               const Preparation& prepared) {
  const std::int64_t two_windows = 2 * tiles_in_window(prepared.plan);
  if (work.streams) return two_windows;
  const std::int64_t windows = prepared.plan.window_count;
  if (!run.options.discards_grids || windows < 2 || prepared.machines.front().shares_host_memory)
    return 0;
  const auto tiles = static_cast<std::int64_t>(work.tiling.size() * work.footprint.fields.size());
  return std::min(two_windows, 8 * ceil_div(tiles, windows));
}

// The tiles that the device would take in, and the new versions made while old ones are still kept.
std::int64_t most_useful_slots(const Workload& work, const Plan& plan, const RunRequest& run,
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
  return work.streams && plan.epoch == work.steps
             ? std::min(slots, 3 * plan.buffer_count * tiles_in_window(plan))
             : slots;
}

// Observers are called, and a run that keeps its grids can stop, only between epochs. Brief epochs
// cost a resident run next to nothing, so the second kind gets them too.
Plan plan_for(Workload work, const RunRequest& run, const std::vector<Machine>& machines) {
  Plan plan = make_plan(work, machines);
  const bool wants_brief =
      run.observer || (!run.options.discards_grids && are_all_resident(plan.bands));
  if (work.epoch || !wants_brief) return plan;
  work.longest_epoch = std::min(work.longest_epoch, brief_epoch(work, plan, machines));
  return plan.epoch > work.longest_epoch ? make_plan(work, machines) : plan;
}

// A device may have less free than its budget, if other programs use it too.
void reserve_or_shrink(Store& store, const Workload& work, const RunRequest& run,
                       std::vector<Machine>& machines, Plan& plan) {
  const std::vector<Machine> asked = machines;
  const std::int64_t slot = work.slot_bytes();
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
      device.set_budget(machines[i].budget);
      plan = plan_for(work, run, machines);
      i = 0;
    }
  }
  for (std::size_t i = 0; i < machines.size(); ++i) {
    if (machines[i].budget != asked[i].budget) warn_of_lower_budget(store, store.devices()[i]);
  }
}

}  // namespace

RunRequest fitted(Store& store, const Tiling& tiling, RunRequest run) {
  const std::shared_ptr<const TileOperator> given = run.rule;
  const Shape grid = tiling.grid();
  if (auto better = given->fitted_to(grid, tiling.tile())) run.rule = std::move(better);
  // Margins that wrap are not cut off at the grid's edges. An operator may need less of them if one
  // window holds the grid, as if that were one tile.
  const Footprint footprint = run.rule->footprint();
  const auto is_wide = [](std::int64_t reach, std::int64_t side) {
    return reach > std::max<std::int64_t>(64, side / 16);
  };
  const bool has_wide_margins =
      (footprint.wraps_rows && is_wide(footprint.reach.rows, grid.rows)) ||
      (footprint.wraps_cols && is_wide(footprint.reach.cols, grid.cols));
  if (!has_wide_margins || !run.has_steps() || store.devices().size() > 1 ||
      store.ranks().count() > 1)
    return run;
  RunRequest whole = run;
  whole.rule = given->fitted_to(grid, grid);
  whole.needs_one_window = true;
  if (!whole.rule || whole.rule->footprint().reach == footprint.reach) return run;
  const Workload work = workload_of(store, tiling, whole);
  return fits_budget(work, machine_of(store.devices().front(), needed_words(work, *whole.rule)))
             ? whole
             : run;
}

Workload workload_of(Store& store, const Tiling& tiling, const RunRequest& run) {
  const RunOptions& options = run.options;
  if (options.steps < 0 || options.steps > max_steps)
    throw UsageError(
        fmt::format("the steps must be from 0 to {}, not {}.", max_steps, options.steps));
  if (options.first_step < 0 || options.first_step > options.steps)
    throw UsageError(fmt::format("a run of {} steps cannot start at step {}.", options.steps,
                                 options.first_step));
  if (options.epoch && *options.epoch < 1)
    throw UsageError(fmt::format("an epoch must have at least 1 step, not {}.", *options.epoch));
  if (options.every.value_or(run.snapshots.empty() ? 1 : 0) < 1)
    throw UsageError("snapshots must be at least 1 step apart.");
  Workload work{.tiling = tiling,
                .footprint = run.rule->footprint(),
                .steps = options.steps,
                .epoch = options.epoch,
                .tile_follows_budget = !store.options().tile,
                .host_bytes = store.host().cell_budget(),
                .snapshot_every = options.every,
                .needs_one_window = run.needs_one_window};
  if (run.needs_one_window) work.footprint.lets_tiles_sleep = false;
  if (const StopTest* test = run.rule->stop_test()) {
    if (test->interval() < 1 || test->interval() > max_steps || test->word_count() < 1)
      throw UsageError(fmt::format(
          "a stop test needs an interval of 1 to {} steps, and at least one word.", max_steps));
    work.check_every = test->interval();
  }
  if (const StepTable* table = run.rule->step_table())
    work.longest_epoch = how_many_fit(table->word_count(1) - table->word_count(0), store.means());
  if (const Recorder* recorder = run.rule->recorder()) {
    if (recorder->interval() < 1 || recorder->interval() > max_steps || recorder->word_count() < 1)
      throw UsageError(fmt::format(
          "a recorder needs an interval of 1 to {} steps, and at least one word.", max_steps));
    work.record_every = recorder->interval();
    // The host learns of a record only when its epoch ends.
    constexpr std::int64_t most_in_epoch = 4096;
    const std::int64_t records =
        std::min(most_in_epoch, how_many_fit(recorder->word_count(), store.means()));
    work.longest_epoch = std::min(work.longest_epoch, records * recorder->interval());
  }
  if (const Meetings* meetings = run.rule->meetings()) {
    work.meetings = meetings->count();
    work.sweeps_in_step = work.meetings + (meetings->looks_ahead() ? 0 : 1);
  }
  constexpr std::int64_t most_reach = std::int64_t{1} << 20;
  const Shape reach = work.footprint.reach;
  if (work.footprint.written_count() == 0 || std::min(reach.rows, reach.cols) < 0 ||
      std::max(reach.rows, reach.cols) > most_reach)
    throw UsageError("an operator must write a field, and have a reach from 0 to 2^20.");
  require_real(work.footprint.type);
  return work;
}

void require_budget(Store& store, const Tiling& tiling, const std::vector<RunRequest>& runs) {
  std::vector<Workload> works;
  SideWords most;
  for (const RunRequest& run : runs) {
    if (!run.has_steps()) continue;
    const SideWords words =
        needed_words(works.emplace_back(workload_of(store, tiling, run)), *run.rule);
    if (words.all() > most.all()) most = words;
  }
  for (DeviceTier& device : store.devices()) {
    if (!works.empty()) require_budget(works, machine_of(device, most));
  }
}

Preparation prepare(Store& store, Workload& work, const RunRequest& run) {
  // A refusal should not wait for the compiler.
  require_budget(store, work.tiling, {run});
  Preparation prepared{.words = needed_words(work, *run.rule)};
  if (work.footprint.lets_tiles_sleep && work.steps - run.options.first_step > 1) {
    std::int64_t most_tiles = 1;
    for (const DeviceTier& device : store.devices())
      most_tiles = std::max(
          most_tiles, device.budget() / (2 * work.tiling.tile().cells() * work.cell().bytes()));
    prepared.words.changes = std::min(most_tiles, work.tiling.counts().cells());
    // A budget that has no room for these words is not refused. The run just skips no tiles.
    for (DeviceTier& device : store.devices()) {
      if (!fits_budget(work, machine_of(device, prepared.words))) prepared.words.changes = 0;
    }
  }
  for (DeviceTier& device : store.devices()) {
    prepared.kernels.push_back(
        run.rule->compile(device.context(), work.tiling.grid(), work.longest_visit()));
    Machine& machine = prepared.machines.emplace_back(machine_of(device, prepared.words));
    machine.kernel = prepared.kernels.back()->profile();
    if (std::min(machine.kernel.fused_steps, machine.kernel.tallied_steps) < 1 ||
        !(machine.kernel.updates_per_second > 0))
      throw UsageError("a kernel's profile must allow a step a launch, at a speed above 0.");
  }
  recall_tuning(store.options(), store.devices(), work, run, prepared);
  if (run.options.discards_grids && !run.observer) limit_windows_for_files(work, prepared.machines);
  prepared.plan = plan_for(work, run, prepared.machines);
  return prepared;
}

void reserve(Store& store, const Workload& work, const RunRequest& run, Preparation& prepared) {
  reserve_or_shrink(store, work, run, prepared.machines, prepared.plan);
  store.host().expect(work.slot_bytes(), spare_host_blocks(work, run, prepared));
  if (work.footprint.depends_on_device && !are_one_model(store.options().devices)) {
    store.peers().warn(
        "the devices are of different models, so the last bits of exp, sin and their kin "
        "depend on which one computes a cell.");
  }
  if (!tune(store.options(), store.devices(), work, run, prepared)) return;
  prepared.unmeasured.assign(prepared.unmeasured.size(), std::nullopt);
  prepared.plan = plan_for(work, run, prepared.machines);
  reserve_or_shrink(store, work, run, prepared.machines, prepared.plan);
}

MidEpoch mid_epoch_of(const Workload& work, const RunRequest& run, const Preparation& prepared) {
  if (!run.has_steps() || run.options.discards_grids) return MidEpoch::lose_grids;
  const Plan& plan = prepared.plan;
  if (run.options.stop.stop_possible() && is_worth_rewinding(work, plan, prepared.machines))
    return MidEpoch::rewind;
  constexpr std::int64_t most_brief_epochs = 8;
  return plan.epoch <= most_brief_epochs * brief_epoch(work, plan, prepared.machines)
             ? MidEpoch::finish
             : MidEpoch::lose_grids;
}

}  // namespace chunkrun
