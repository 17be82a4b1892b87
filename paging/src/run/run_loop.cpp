#include "run/run_loop.hpp"

namespace chunkrun {

RunLoop::RunLoop(const RunSetup& setup, Store& store, RunGuard& guard)
    : setup_(setup),
      run_(setup.run),
      tiers_(store.tiers()),
      peers_(store.peers()),
      changes_(store.changes()),
      guard_(guard),
      observation_(setup_, tiers_, peers_, guard),
      sweep_(setup_, tiers_, peers_, guard, store.options().seconds_worth_overlapping,
             [this] { observation_.meanwhile(); }),
      stop_check_(setup_, tiers_.devices(), peers_.ranks(), guard),
      table_(setup_, tiers_, peers_.ranks()),
      workspaces_(setup_, tiers_.devices(), peers_.ranks()),
      sleep_(setup_, tiers_.host(), guard),
      halos_(setup_, tiers_, peers_) {}

void RunLoop::run(RunSummary& summary) {
  const bool has_test = run_.rule->stop_test() != nullptr;
  bool has_stopped = false;
  summary.steps = run_.options.first_step;
  halos_.start();
  if (run_.has_steps()) workspaces_.send_constants();
  for (std::int64_t index = 0; summary.steps < setup_.work.steps && !has_stopped; ++index) {
    std::optional<Epoch> epoch = next_epoch(summary.steps);
    summary.was_interrupted = !epoch;
    if (!epoch) break;
    has_stopped = run_or_rewind(*epoch, index);
    summary.steps += epoch->steps.count();
  }
  halos_.finish();
  if (!run_.has_steps()) {
    open_streams(0, true);
    feed_streams(true);
  }
  summary.caveat = stop_check_.caveat();
  if (!summary.caveat.empty()) peers_.warn(summary.caveat);
  if (!summary.was_interrupted) observation_.at_end(summary.steps, has_stopped, summary.caveat);
  if (has_test) summary.converged = has_stopped;
  sweep_.catch_up();
  // If a task has failed, its error is reported in place of this one.
  if (guard_.should_end()) throw Cancelled();
  if (!run_.options.discards_grids) return;
  changes_.step.reset();
  for (GridState* grid : run_.grids) tiers_.populate(*grid, nullptr, 0);
}

std::optional<RunLoop::Epoch> RunLoop::next_epoch(std::int64_t first_step) {
  const Plan& plan = setup_.prepared.plan;
  // Resident devices could fall whole epochs behind this thread. That would mislead an observer's
  // clock, and delay a request to stop, so wait for them.
  constexpr std::size_t few_tasks = 16;
  if (are_all_resident(plan.bands) && (observation_.is_watched() || guard_.keeps_grids()))
    sweep_.catch_up(observation_.is_watched() ? 0 : few_tasks);
  guard_.check();

  EpochSteps steps(first_step, epoch_length(setup_.work, plan, first_step));
  steps.shorten_to(observation_.at_barrier(first_step));
  if (steps.count() < 1) return std::nullopt;
  steps.shorten_to(peers_.ranks().least(guard_.should_end() ? 0 : steps.count()));
  if (steps.count() < 1) {
    // A rank that throws interrupts the others, so all finish the last epoch first.
    peers_.wait_for_lanes();
    peers_.ranks().meet();
    throw Cancelled();
  }
  std::vector<Box> awake = sleep_.begin(steps);
  return Epoch{std::move(steps), std::move(awake)};
}

void RunLoop::sweep(const Epoch& epoch, std::int64_t index, const Sweep::Hooks& hooks) {
  const std::int64_t count = epoch.steps.count();
  sweep_.run(epoch.steps,
             plan_windows(setup_.work, setup_.prepared.plan, index, count, epoch.awake), hooks);
  changes_.step = epoch.steps.first_step + count;
}

// A sweep for a meeting keeps nothing but its totals, so the next computes that part of the step
// again. That is cheaper than moving half-stepped tiles, and a failure finds the grids whole.
void RunLoop::hold_meetings(Epoch& epoch, std::int64_t index) {
  const Workload& work = setup_.work;
  if (work.meetings == 0 || has_grid_in_one_window(work, setup_.prepared.plan.bands)) return;
  const auto catch_up = [&] { sweep_.catch_up(); };
  const bool has_first = index > 0 && run_.rule->meetings()->looks_ahead();
  if (has_first) workspaces_.merge(work.meetings, 0, catch_up);
  workspaces_.clear_meetings(has_first ? 1 : 0);
  for (std::int64_t meeting = has_first ? 1 : 0; meeting < work.meetings; ++meeting) {
    epoch.steps.meeting = meeting;
    sweep_.read(epoch.steps, plan_windows(work, setup_.prepared.plan,
                                          index + work.meetings - meeting, 1, epoch.awake));
    workspaces_.merge(meeting, meeting, catch_up);
  }
  epoch.steps.meeting = work.meetings;
}

std::vector<std::vector<TileRef>> RunLoop::present_tiles() const {
  std::vector<std::vector<TileRef>> tiles;
  tiles.reserve(run_.grids.size());
  for (const GridState* grid : run_.grids) tiles.push_back(grid->tiles);
  return tiles;
}

bool RunLoop::run_or_rewind(Epoch& epoch, std::int64_t index) {
  if (guard_.rewinds_epochs() && !epoch.awake.empty()) {
    rewind_to_ = present_tiles();
    guard_.set_can_rewind(true);
  }
  epoch.steps.early_end = guard_.early_end();
  try {
    return run_epoch(epoch, index);
  } catch (...) {
    guard_.give_up();
    sweep_.rewind(std::move(rewind_to_));
    throw;
  }
}

void RunLoop::commit_to_epoch() {
  if (rewind_to_.empty()) return;
  // This throws if any launch may have been left out.
  sweep_.catch_up();
  guard_.set_can_rewind(false);
  rewind_to_.clear();
}

bool RunLoop::run_epoch(Epoch& epoch, std::int64_t index) {
  const Workload& work = setup_.work;
  EpochSteps& steps = epoch.steps;
  const auto catch_up = [&] { sweep_.catch_up(); };

  hold_meetings(epoch, index);
  stop_check_.begin(steps);
  table_.send(steps);
  Sweep::Hooks hooks{.on_advanced = [&](const WindowStepper& stepper, const Window& window) {
    sleep_.examine(stepper, window);
  }};
  hooks.on_all_advanced = [this] { commit_to_epoch(); };
  const bool is_last = steps.first_step + steps.count() == work.steps;
  // With no test to wait for, tiles go to their sinks as soon as they are made. Other ranks' tiles
  // would come in no known order, and those of an epoch that is rewound would be wrong.
  const bool is_streamed = !stop_check_.may_stop_within(steps, steps.count()) && !work.rank_band &&
                           !guard_.rewinds_epochs();
  if (is_streamed) {
    open_streams(steps.first_step + steps.count(), is_last);
    feed_streams(false);
    hooks.drops_tiles = is_last && run_.options.discards_grids && !observation_.is_watched();
    hooks.on_tile = [&](std::size_t field, std::size_t tile_index, const TileRef& tile) {
      for (Stream& stream : streams_) {
        if (!stream.is_fed && &stream.grid == run_.grids[field])
          stream.blocks.add(tile_index, tile);
      }
    };
  } else if (!is_last) {
    halos_.expect_tiles();
    hooks.on_tile = std::bind_front(&HaloExchange::note, &halos_);
  }
  // A test that holds midway needs the epoch's first versions again.
  std::vector<std::vector<TileRef>> start;
  if (stop_check_.may_stop_within(steps, steps.count() - 1)) start = present_tiles();
  sweep(epoch, index, hooks);
  halos_.install();
  const std::optional<std::int64_t> stop = stop_check_.first_that_holds(steps, catch_up);
  sleep_.end(steps, catch_up);
  if (stop && *stop < steps.count()) {
    sweep_.rewind(std::move(start));
    changes_.step = steps.first_step;
    steps = EpochSteps(steps.first_step, *stop);
    steps.early_end = guard_.early_end();
    sweep(epoch, index + 1, {});
  }
  table_.collect(steps);
  if (!is_streamed) {
    open_streams(steps.first_step + steps.count(),
                 stop || steps.first_step + steps.count() == work.steps);
    feed_streams(true);
  }
  for (Stream& stream : streams_) {
    stream.is_fed = true;
    if (stream.written.lane == nullptr) stream.written = tiers_.host().writer().mark();
  }
  return stop.has_value();
}

void RunLoop::open_streams(std::int64_t steps_done, bool is_last) {
  // The last snapshot may be on its way while the next is made.
  while (streams_.size() > run_.snapshots.size()) {
    streams_.front().written.wait();
    streams_.pop_front();
  }
  const std::optional<std::int64_t> every = run_.options.every;
  if (every && steps_done > 0 && steps_done % *every == 0) {
    // An epoch that is finished keeps its snapshot, so that a later run can go on from there.
    const std::stop_token stop = guard_.keeps_grids() ? std::stop_token() : run_.options.stop;
    for (const auto& snapshots : run_.snapshots) {
      const auto make_sink = [&] {
        return snapshots.second ? snapshots.second(steps_done / *every - 1) : nullptr;
      };
      streams_.emplace_back(*this, *snapshots.first, make_sink, stop);
    }
  }
  if (!is_last) return;
  for (const auto& output : run_.outputs) {
    const auto own_sink = [&] { return output.second; };
    streams_.emplace_back(*this, *output.first, own_sink, run_.options.stop);
  }
}

void RunLoop::feed_streams(bool all) {
  for (Stream& stream : streams_) {
    const auto field = static_cast<std::size_t>(
        std::find(run_.grids.begin(), run_.grids.end(), &stream.grid) - run_.grids.begin());
    const bool is_written =
        field < run_.grids.size() && setup_.work.footprint.fields[field].written;
    if ((all || !is_written) && !std::exchange(stream.is_fed, true))
      stream.blocks.add_all(stream.grid.tiles);
  }
}

}  // namespace chunkrun
