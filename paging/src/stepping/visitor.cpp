#include "stepping/visitor.hpp"

#include "stepping/launch_task.hpp"

namespace chunkrun {
namespace {

// A task is the grain of progress reports and of stopping.
constexpr double seconds_in_task = 0.02;
constexpr std::size_t most_launches_in_task = 64;

}  // namespace

Visitor::Visitor(const Running& running, DeviceTier& device)
    : running_(running),
      device_(device),
      kernel_(*running.prepared.kernels[device.index()]),
      profile_(kernel_.profile()),
      pitch_(running.prepared.plan.bands[device.index()].pitch) {
  if (pitch_ > 0) buffers_ = WindowBuffers(device, running.work.footprint);
}

void Visitor::begin(const Window& window) {
  if (window.follows()) {
    buffers_ = buffers_at_start_;
    hand_over(last_extent_, window.extent);
  }
  buffers_at_start_ = buffers_;
  last_extent_ = window.extent;
}

// The two buffers hold a staircase of the rows beside the seam, one stair for each launch. It moves
// within each buffer, in parts that do not overlap their own new places.
void Visitor::hand_over(const Box& from, const Box& to) {
  const Box shared = from.clipped(to);
  const std::int64_t shift = std::abs(to.top - from.top);
  for (std::int64_t moved = 0; shift > 0 && moved < shared.rows(); moved += shift) {
    const std::int64_t top = to.top > from.top ? shared.top + moved : shared.bottom - moved - shift;
    const Box part = shared.clipped({top, shared.left, top + shift, shared.right});
    std::vector<PieceCopy> copies;
    for (const auto* memories : {&buffers_.before, &buffers_.after}) {
      for (const Memory* memory : *memories) {
        if (memory == nullptr) continue;
        const Surface surface{{memory, 0}, pitch_};
        copies.push_back(piece_copy(surface, part.relative_to(from), surface, part.relative_to(to),
                                    size_of(running_.work.footprint.type)));
      }
    }
    submit_copies(device_, {}, std::move(copies), "hand over");
  }
}

Launch Visitor::launch_for(const EpochSteps& steps, const Window& window,
                           const LaunchSchedule& launch, std::int64_t whole_retreat) {
  const Shape reach = running_.work.footprint.reach;
  const std::int64_t ahead =
      (window.runs_upwards ? -reach.rows : reach.rows) * (whole_retreat - launch.retreat);
  Box between_seams = window.extent;
  if (window.core.top > window.chain.top) between_seams.top = window.core.top + ahead;
  if (window.core.bottom < window.chain.bottom) between_seams.bottom = window.core.bottom + ahead;
  const auto cells_after = [&](std::int64_t done) {
    return window.chain.grown(reach * (steps.count - done))
        .clipped(window.extent)
        .clipped(between_seams);
  };
  const SideBuffers& side = running_.side_buffers[device_.index()];
  Launch result{.window = window.extent,
                .target = cells_after(launch.done).relative_to(window.extent),
                .owned = cells_after(steps.count).relative_to(window.extent),
                .pitch = pitch_,
                .first_step = steps.first_step + launch.done - launch.steps,
                .steps = launch.steps,
                .table = side.table.get(),
                .table_first_step = steps.first_step};
  if (launch.tally && !result.owned.empty())
    result.tally = {side.totals.get(),
                    *launch.tally * running_.run.rule->stop_test()->word_count()};
  std::int64_t cells = 0;
  for (std::int64_t back = 0; back < launch.steps; ++back)
    cells += cells_after(launch.done - back).cells();
  if (!result.target.empty()) device_.count_launch(cells);
  return result;
}

void Visitor::advance(const EpochSteps& steps, const Window& window, const TaskListener& listener) {
  LaunchSchedule whole(steps, profile_);
  while (window.chain != window.core && whole.next()) {
  }
  LaunchSchedule launch(steps, profile_);
  while (launch.done < steps.count) {
    WindowBuffers first_buffers = buffers_;
    std::vector<Launch> launches;
    double updates = 0;
    while (launches.size() < most_launches_in_task &&
           updates <= profile_.updates_per_second * seconds_in_task && launch.next()) {
      launches.push_back(launch_for(steps, window, launch, whole.retreat));
      updates += static_cast<double>(window.core.cells() * launch.steps);
      buffers_.trade_places();
    }
    LaunchTask task(kernel_, device_.compute().queue(), std::move(first_buffers),
                    std::move(launches));
    task.halve(device_, running_.work.footprint.reach.cols,
               running_.store.options().seconds_worth_overlapping);
    listener(device_.compute().submit({}, std::move(task), "steps"), updates);
  }
  ended_with_one_step_ = launch.steps == 1;
}

}  // namespace chunkrun
