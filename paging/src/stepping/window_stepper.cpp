#include "stepping/window_stepper.hpp"

#include "stepping/launch_task.hpp"

namespace chunkrun {
namespace {

// Progress is reported only between tasks.
constexpr double seconds_in_task = 0.02;
constexpr std::size_t most_launches_in_task = 64;

}  // namespace

WindowStepper::WindowStepper(const RunSetup& setup, DeviceTier& device, double least_half_seconds)
    : setup_(setup),
      device_(device),
      least_half_seconds_(least_half_seconds),
      kernel_(*setup.prepared.kernels[device.index()]),
      profile_(kernel_.profile()),
      pacer_(device.context().device()),
      pitch_(setup.prepared.plan.bands[device.index()].pitch) {
  if (pitch_ > 0) buffers_ = WindowBuffers(device, setup.work.footprint);
}

void WindowStepper::begin(const Window& window) {
  if (window.follows()) {
    buffers_ = buffers_at_start_;
    hand_over(last_extent_, window.extent);
  }
  buffers_at_start_ = buffers_;
  last_extent_ = window.extent;
}

// Moves the rows that two windows of a chain share to their places in the later one. It goes in
// strips no taller than the shift, since a copy must not overlap itself.
void WindowStepper::hand_over(const Box& from, const Box& to) {
  const Box shared = from.clipped(to);
  const std::int64_t shift = std::abs(to.top - from.top);
  for (std::int64_t moved = 0; shift > 0 && moved < shared.rows(); moved += shift) {
    const std::int64_t top = to.top > from.top ? shared.top + moved : shared.bottom - moved - shift;
    const Box part = shared.clipped({top, shared.left, top + shift, shared.right});
    std::vector<PieceCopy> copies;
    for (const auto* memories : {&buffers_.before, &buffers_.after}) {
      for (const Memory* memory : *memories) {
        if (memory == nullptr) continue;
        const Surface surface{{memory, 0}, pitch_, setup_.work.footprint.type};
        copies.push_back(piece_copy(surface, part.relative_to(from), surface, part.relative_to(to),
                                    setup_.work.footprint.depth));
      }
    }
    submit_copies(device_, {}, std::move(copies), "hand over");
  }
}

Launch WindowStepper::launch_for(const EpochSteps& steps, const Window& window,
                                 const LaunchSchedule& launch, std::int64_t whole_retreat) {
  const Shape reach = setup_.work.footprint.reach;
  const std::int64_t ahead =
      (window.runs_upwards ? -reach.rows : reach.rows) * (whole_retreat - launch.retreat);
  Box between_seams = window.extent;
  if (window.core.top > window.chain.top) between_seams.top = window.core.top + ahead;
  if (window.core.bottom < window.chain.bottom) between_seams.bottom = window.core.bottom + ahead;
  const auto cells_after = [&](std::int64_t done) {
    return window.chain.grown(reach * (steps.count() - done))
        .clipped(window.extent)
        .clipped(between_seams);
  };
  const SideBuffers& side = setup_.side_buffers[device_.index()];
  Launch result{.window = window.extent,
                .target = cells_after(launch.done).relative_to(window.extent),
                .owned = cells_after(steps.count()).relative_to(window.extent),
                .pitch = pitch_,
                .first_step = steps.first_step + launch.done - launch.steps,
                .steps = launch.steps,
                .table = side.table.get(),
                .table_first_step = steps.first_step,
                .workspace = side.workspace.get(),
                .meeting = steps.meeting};
  if (launch.tally && !result.owned.empty())
    result.tally = {side.totals.get(), *launch.tally * tallied_words(*setup_.run.rule)};
  std::int64_t cells = 0;
  for (std::int64_t back = 0; back < launch.steps; ++back)
    cells += cells_after(launch.done - back).cells();
  if (!result.target.empty()) device_.count_launch(cells * setup_.work.footprint.depth);
  return result;
}

void WindowStepper::advance(const EpochSteps& steps, const Window& window,
                            const TaskListener& listener) {
  LaunchSchedule whole(steps, profile_);
  while (window.chain != window.core && whole.next()) {
  }
  LaunchSchedule launch(steps, profile_);
  while (launch.done < steps.count()) {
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
                    std::move(launches), pacer_, steps.early_end);
    task.halve(device_, setup_.work.footprint.reach.cols, least_half_seconds_);
    listener(device_.compute().submit({}, std::move(task), "steps"), updates);
  }
  ended_with_one_step_ = launch.steps == 1;
}

}  // namespace chunkrun
