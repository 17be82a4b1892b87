#include "stepping/launch_task.hpp"

namespace chunkrun {
namespace {

// The first and last halves run alone, so fewer launches gain nothing.
constexpr std::size_t fewest_to_halve = 3;

Launch columns_of(const Launch& launch, std::int64_t left, std::int64_t right) {
  return part_of(launch, {0, left, launch.window.rows(), right});
}

cl::Event flushed_marker(cl_command_queue queue) {
  cl::Event event = cl::marker(queue);
  cl::flush(queue);
  return event;
}

void hold_until(cl_command_queue queue, const cl::Event& event) {
  cl_event handle = event.get();
  cl::check(clEnqueueBarrierWithWaitList(queue, 1, &handle, nullptr), "enqueue a barrier");
}

}  // namespace

LaunchTask::LaunchTask(WindowKernel& kernel, cl_command_queue queue, WindowBuffers buffers,
                       std::vector<Launch> launches, Pacer& pacer, EarlyEnd early_end)
    : kernel_(&kernel),
      queue_(queue),
      buffers_(std::move(buffers)),
      launches_(std::move(launches)),
      pacer_(&pacer),
      early_end_(std::move(early_end)) {}

// The seam moves left by a launch's reach each time. So a left half neither reads what a right half
// wrote, nor overwrites what one has still to read, and never has to wait.
void LaunchTask::halve(DeviceTier& device, std::int64_t reach_cols, double least_seconds) {
  const KernelProfile profile = kernel_->profile();
  if (profile.column_grain == 0 || launches_.size() < fewest_to_halve) return;
  const std::int64_t retreat = round_up(reach_cols * profile.fused_steps, profile.column_grain);
  const Box& middle = launches_[launches_.size() / 2].target;
  std::int64_t seam = round_down((middle.left + middle.right + retreat * std::ssize(launches_)) / 2,
                                 profile.column_grain);
  std::vector<Launch> lefts;
  std::vector<Launch> rights;
  double updates = 0;
  for (const Launch& launch : launches_) {
    const Box left = lefts.emplace_back(columns_of(launch, 0, seam)).target;
    const Box right = rights.emplace_back(columns_of(launch, seam, launch.window.cols())).target;
    updates += static_cast<double>(std::min(left.cells(), right.cells()) * launch.steps);
    seam -= retreat;
  }
  if (updates / profile.updates_per_second <= least_seconds * static_cast<double>(lefts.size()))
    return;
  right_queue_ = device.second_compute_queue();
  launches_ = std::move(lefts);
  right_halves_ = std::move(rights);
  for (std::size_t i = 0; i < launches_.size(); ++i) {
    if (!launches_[i].target.empty() && !right_halves_[i].target.empty()) device.count_launch(0);
  }
}

cl::Event LaunchTask::operator()() {
  pacer_->obey(early_end_.stop);
  try {
    if (right_halves_.empty()) {
      for (const Launch& launch : launches_) enqueue_next(queue_, buffers_, launch, *pacer_);
    } else {
      enqueue_halves();
    }
  } catch (...) {
    // The lane finishes only its own queue before the buffers may go.
    if (right_queue_ != nullptr) clFinish(right_queue_);
    if (!early_end_.is_quiet || !early_end_.stop.stop_requested()) throw;
  }
  return cl::marker(queue_);
}

void LaunchTask::enqueue_next(cl_command_queue queue, WindowBuffers& buffers, const Launch& launch,
                              Pacer& pacer) const {
  if (!launch.target.empty()) buffers.enqueue(*kernel_, queue, launch, pacer);
  buffers.trade_places();
}

// A right half waits for the left half of the launch before. A driver may block the host there, so
// left halves are enqueued a launch ahead.
void LaunchTask::enqueue_halves() {
  // Halves are brief, and a wait between them would leave one queue idle.
  pacer_->admit(queue_, 0);
  Pacer idle;
  WindowBuffers right_buffers = buffers_;
  std::vector<cl::Event> before_left;
  const auto enqueue_left = [&](std::size_t i) {
    before_left.push_back(flushed_marker(queue_));
    enqueue_next(queue_, buffers_, launches_[i], idle);
    cl::flush(queue_);
  };
  enqueue_left(0);
  for (std::size_t i = 0; i < launches_.size(); ++i) {
    if (i + 1 < launches_.size()) enqueue_left(i + 1);
    hold_until(right_queue_, before_left[i]);
    enqueue_next(right_queue_, right_buffers, right_halves_[i], idle);
    cl::flush(right_queue_);
  }
  hold_until(queue_, flushed_marker(right_queue_));
}

}  // namespace chunkrun
