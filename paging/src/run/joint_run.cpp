#include "run/joint_run.hpp"

#include "ranks/packing.hpp"
#include "ranks/rank_observers.hpp"

namespace chunkrun {
namespace {

std::string outline_of(const RunRequest& run) {
  const Footprint footprint = run.rule->footprint();
  const StopTest* test = run.rule->stop_test();
  const StepTable* table = run.rule->step_table();
  Packer outline;
  for (const GridState* grid : run.grids)
    outline.add(grid->serial)
        .add(grid->tiling.grid())
        .add(grid->tiling.tile())
        .add(grid->cell.type)
        .add(grid->cell.depth);
  for (const FieldAccess field : footprint.fields) outline.add(field.read).add(field.written);
  outline.add(footprint.reach).add(footprint.wraps_rows).add(footprint.wraps_cols);
  outline.add(test != nullptr ? test->interval() : 0);
  const Recorder* recorder = run.rule->recorder();
  const Meetings* meetings = run.rule->meetings();
  outline.add(recorder != nullptr ? recorder->interval() : 0).add(tallied_words(*run.rule));
  outline.add(meetings != nullptr ? meetings->count() : 0);
  outline.add(table != nullptr ? table->word_count(1) : 0);
  const RunOptions& options = run.options;
  outline.add(options.steps).add(options.first_step).add(options.every.value_or(0));
  return outline.add(options.only_plans).add(options.discards_grids).bytes();
}

std::string wants_of(const RunRequest& run) {
  Packer wants;
  wants.add(run.outputs.size());
  for (const auto& output : run.outputs) wants.add(output.first->serial);
  wants.add(run.snapshots.size());
  for (const auto& snapshots : run.snapshots) wants.add(snapshots.first->serial);
  wants.add(run.observed.size());
  for (const GridState* grid : run.observed) wants.add(grid->serial);
  return wants.add(run.observer != nullptr).bytes();
}

std::vector<GridState*> take_grids(Store& store, Unpacker& wants) {
  std::vector<GridState*> grids(wants.take<std::size_t>());
  for (GridState*& grid : grids) grid = store.grid_for(wants.take<std::int64_t>());
  return grids;
}

// Gives each of rank 0's grids the next of this rank's sinks for that grid, or else null.
template <class Sink>
std::vector<std::pair<GridState*, Sink>> paired_with(const std::vector<GridState*>& grids,
                                                     std::vector<std::pair<GridState*, Sink>> own) {
  std::vector<std::pair<GridState*, Sink>> pairs;
  for (GridState* grid : grids) {
    const auto next = std::ranges::find(own, grid, &std::pair<GridState*, Sink>::first);
    pairs.emplace_back(grid, next == own.end() ? nullptr : std::move(next->second));
    if (next != own.end()) own.erase(next);
  }
  return pairs;
}

}  // namespace

RunRequest joint_run(Store& store, const RunRequest& run) {
  Ranks& ranks = store.ranks();
  if (!ranks.are_alike(outline_of(run)))
    throw UsageError("the ranks were given different grids, tiles, operators or steps.");
  const std::string wanted = ranks.broadcast(wants_of(run));
  RunRequest joint{.rule = run.rule, .grids = run.grids, .options = run.options};
  if (store.peers().is_first()) {
    joint = run;
    if (run.observer) joint.observer = leading(ranks, run.observer);
    return joint;
  }
  Unpacker wants(wanted);
  joint.outputs = paired_with(take_grids(store, wants), run.outputs);
  joint.snapshots = paired_with(take_grids(store, wants), run.snapshots);
  joint.observed = take_grids(store, wants);
  joint.observer = wants.take<bool>() ? following(ranks) : nullptr;
  return joint;
}

}  // namespace chunkrun
