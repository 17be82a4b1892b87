#include "run/run_operator.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/stopwatch.hpp>

#include "ranks/packing.hpp"
#include "run/joint_run.hpp"
#include "run/run_loop.hpp"
#include "run/run_planning.hpp"
#include "stepping/tile_types.hpp"

namespace chunkrun {
namespace {

void check_grids(const Footprint& footprint, const std::vector<GridState*>& grids) {
  if (grids.empty() || grids.size() != footprint.fields.size()) {
    throw UsageError(fmt::format("the operator has {} fields, but was given {} grids.",
                                 footprint.fields.size(), grids.size()));
  }
  require_one_shape(grids);
  if (const GridState& grid = *grids.front();
      grid.is_volume != footprint.is_for_volumes || grid.cell.depth != footprint.depth) {
    throw UsageError(fmt::format("the operator is for {}, but its grids are {}.",
                                 !footprint.is_for_volumes ? "2D grids"
                                 : !grid.is_volume
                                     ? "volumes"
                                     : fmt::format("volumes of {} columns", footprint.depth),
                                 grid.size().text()));
  }
  for (const GridState* grid : grids) {
    require_cells(*grid);
    if (std::count(grids.begin(), grids.end(), grid) > 1)
      throw UsageError("one grid cannot serve as two fields of a run.");
  }
}

// What a run leaves for the next, in case that asks for the same.
struct LastRun {
  std::shared_ptr<const TileOperator> rule;
  std::string request;
  Preparation prepared;
};

// All that a plan follows from, beside the operator. The first step is left out, since a plan
// serves any stretch of its length.
std::string request_of(Store& store, const Workload& work, const RunRequest& run) {
  Packer request;
  request.add(work.tiling.grid()).add(work.tiling.tile()).add(work.slot_bytes());
  request.add(work.steps - run.options.first_step)
      .add(work.epoch.value_or(0))
      .add(work.needs_one_window);
  for (DeviceTier& device : store.devices())
    request.add(device.budget()).add(device.committed_bytes());
  return request.bytes();
}

bool may_be_kept(const RunRequest& run) {
  const RunOptions& options = run.options;
  return run.rule->is_same_as(*run.rule) && tallied_words(*run.rule) == 0 && !run.observer &&
         !options.every && !options.only_plans && !options.discards_grids;
}

RunSummary run_checked(Store& store, const RunRequest& run) {
  const RunOptions& options = run.options;
  Ranks& ranks = store.ranks();
  Workload work = workload_of(store, run.grids.front()->tiling, run);
  if (ranks.count() > 1) {
    work.rank_band = band_of_rank(work.tiling, ranks.rank(), ranks.count());
    work.footprint.lets_tiles_sleep = false;
  }
  choose_tile_types(run, ranks.count() > 1, work);
  const std::string request = request_of(store, work, run);
  auto last = std::static_pointer_cast<LastRun>(std::exchange(store.last_run, nullptr));
  if (!last || !may_be_kept(run) || last->request != request ||
      !last->rule->is_same_as(*run.rule)) {
    last = std::make_shared<LastRun>(LastRun{run.rule,
                                             request,
                                             {.plan = {.grid = work.tiling.grid(),
                                                       .tile = work.tiling.tile(),
                                                       .depth = work.footprint.depth}}});
    if (run.has_steps()) last->prepared = prepare(store, work, run);
  }
  Preparation& prepared = last->prepared;
  RunSummary summary;
  std::deque<SideBuffers> side_buffers;
  if (run.has_steps() && !options.only_plans) {
    for (DeviceTier& device : store.devices()) {
      compile_copies(run, work, device.copier());
      side_buffers.emplace_back(device, prepared.words);
    }
    reserve(store, work, run, prepared);
  }
  // Each rank plans its own band, and its windows serve any shorter epoch too.
  prepared.plan.epoch = ranks.least(prepared.plan.epoch);
  summary.plan = prepared.plan;
  if (run.has_steps()) {
    summary.kernel = prepared.machines.front().kernel.name;
    summary.forecast =
        forecast(work, summary.plan, !options.discards_grids || run.observer || work.rank_band);
    summary.forecast.cells_computed *= static_cast<double>(work.footprint.depth);
  }
  if (options.only_plans) return summary;
  if (summary.forecast.scratch_bytes > 0)
    store.host().scratch().require(summary.forecast.scratch_bytes);
  store.warn_if_scratch_is_memory();
  store.peers().pass_warnings();
  if (run.has_steps() && options.on_start) options.on_start(summary.plan, summary.kernel);

  const Stopwatch watch;
  RunGuard guard(store.tiers().failure(), ranks, options.stop, mid_epoch_of(work, run, prepared));
  RunLoop loop({run, work, prepared, side_buffers}, store, guard);
  store.perform([&] { loop.run(summary); });
  summary.seconds = watch.seconds();
  for (GridState* grid : run.grids) grid->step = summary.steps;
  if (may_be_kept(run)) store.last_run = last;
  return summary;
}

}  // namespace

RunSummary run_operator(Store& store, const RunRequest& run) {
  store.changes().begin_run(run.grids, run.options.first_step);
  if (run.options.stop.stop_requested()) throw Cancelled();
  check_grids(run.rule->footprint(), run.grids);
  for (const auto& output : run.outputs) require_cells(*output.first);
  for (const auto& snapshots : run.snapshots) require_cells(*snapshots.first);
  for (const std::string& warning : run.rule->warnings()) store.warn_once_for_all(warning);

  return run_checked(store, fitted(store, run.grids.front()->tiling, joint_run(store, run)));
}

}  // namespace chunkrun
