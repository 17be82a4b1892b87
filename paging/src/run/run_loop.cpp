#include "run/run_loop.hpp"

namespace chunkrun {

RunLoop::RunLoop(const Running& running)
    : running_(running),
      run_(running.run),
      observation_(running_),
      sweep_(running_, [this] { observation_.meanwhile(); }),
      stop_check_(running_),
      table_(running_),
      sleep_(running_),
      halos_(running_) {}

void RunLoop::run(RunSummary& summary) {
  const bool has_test = run_.rule->stop_test() != nullptr;
  bool has_stopped = false;
  summary.steps = run_.options.first_step;
  halos_.start();
  for (std::int64_t index = 0; summary.steps < running_.work.steps && !has_stopped; ++index) {
    // An observer goes by the clock, so the devices must not be whole epochs behind.
    if (observation_.is_watched() && are_all_resident(running_.prepared.plan.bands))
      sweep_.catch_up();
    const std::int64_t most_steps = observation_.at_barrier(summary.steps);
    summary.was_interrupted = most_steps < 1;
    if (summary.was_interrupted) break;
    EpochSteps steps{summary.steps,
                     epoch_length(running_.work, running_.prepared.plan, summary.steps)};
    steps.shorten_to(most_steps);
    if (Peers* peers = running_.store.peers()) steps.shorten_to(peers->ranks().least(steps.count));
    has_stopped = run_epoch(steps, index);
    summary.steps += steps.count;
  }
  halos_.finish();
  if (!run_.has_steps()) {
    open_streams(0, true);
    feed_streams(true);
  }
  summary.caveat = stop_check_.caveat();
  if (!summary.caveat.empty()) running_.store.warn(summary.caveat);
  if (!summary.was_interrupted) observation_.at_end(summary.steps, has_stopped, summary.caveat);
  if (has_test) summary.converged = has_stopped;
  sweep_.catch_up();
  if (!run_.options.discards_grids) return;
  for (GridState* grid : run_.grids) running_.store.populate(*grid, nullptr, 0);
}

bool RunLoop::run_epoch(EpochSteps& steps, std::int64_t index) {
  const Workload& work = running_.work;
  const Plan& plan = running_.prepared.plan;
  const auto catch_up = [&] { sweep_.catch_up(); };
  const std::vector<Box> awake = sleep_.begin(steps);
  stop_check_.begin(steps);
  table_.send(steps);
  Sweep::Hooks hooks{.on_advanced = [&](const Visitor& visitor, const Window& window) {
    sleep_.examine(visitor, window);
  }};
  const bool is_last = steps.first_step + steps.count == work.steps;
  // With no test to wait for, tiles go to their sinks as soon as they are made. Other ranks' tiles
  // would come in no known order.
  const bool is_streamed = steps.checks.empty() && running_.store.peers() == nullptr;
  if (is_streamed) {
    open_streams(steps.first_step + steps.count, is_last);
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
  if (!steps.checks.empty() && steps.checks.front() < steps.count) {
    for (const GridState* grid : run_.grids) start.push_back(grid->tiles);
  }
  sweep_.run(steps, plan_windows(work, plan, index, steps.count, awake), hooks);
  halos_.install();
  const std::optional<std::int64_t> stop = stop_check_.first_that_holds(steps, catch_up);
  sleep_.end(steps, catch_up);
  if (stop && *stop < steps.count) {
    sweep_.rewind(std::move(start));
    steps = {steps.first_step, *stop};
    sweep_.run(steps, plan_windows(work, plan, index + 1, steps.count, awake), {});
  }
  table_.collect(steps);
  if (!is_streamed) {
    open_streams(steps.first_step + steps.count,
                 stop || steps.first_step + steps.count == work.steps);
    feed_streams(true);
  }
  for (Stream& stream : streams_) {
    stream.is_fed = true;
    if (stream.written.lane == nullptr) stream.written = running_.store.host().writer().mark();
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
    for (const auto& [grid, sink_for] : run_.snapshots)
      streams_.emplace_back(running_, *grid, sink_for(steps_done / *every - 1));
  }
  if (!is_last) return;
  for (const auto& [grid, sink] : run_.outputs) streams_.emplace_back(running_, *grid, sink);
}

void RunLoop::feed_streams(bool all) {
  for (Stream& stream : streams_) {
    const auto field = static_cast<std::size_t>(
        std::find(run_.grids.begin(), run_.grids.end(), &stream.grid) - run_.grids.begin());
    const bool is_written =
        field < run_.grids.size() && running_.work.footprint.fields[field].written;
    if ((all || !is_written) && !std::exchange(stream.is_fed, true))
      stream.blocks.add_all(stream.grid.tiles);
  }
}

}  // namespace chunkrun
