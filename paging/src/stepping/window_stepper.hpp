#pragma once

#include "stepping/launch_schedule.hpp"
#include "stepping/run_setup.hpp"
#include "stepping/window_buffers.hpp"
#include "tiers/copy_batch.hpp"

namespace chunkrun {

/// Submits the steps of one device's visits, and keeps track of which buffer holds each field.
class WindowStepper {
 public:
  /// Told of each task, with the useful updates in it.
  using TaskListener = std::function<void(Ticket, double)>;

  /// `least_half_seconds` is as for LaunchTask::halve().
  WindowStepper(const RunSetup& setup, DeviceTier& device, double least_half_seconds);

  DeviceTier& device() const { return device_; }
  /// Where the field's latest cells are, or are to be gathered.
  Surface surface(std::size_t field) const {
    return {{buffers_.before[field], 0}, pitch_, setup_.work.footprint.type};
  }
  const WindowBuffers& buffers() const { return buffers_; }
  std::int64_t pitch() const { return pitch_; }

  /// Comes before a window is gathered. One that follows another in a chain takes over its rows.
  void begin(const Window& window);

  /// Advances a gathered window through the epoch.
  void advance(const EpochSteps& steps, const Window& window, const TaskListener& listener);

  /// Whether the latest visit's last launch took one step.
  bool ended_with_one_step() const { return ended_with_one_step_; }

 private:
  Launch launch_for(const EpochSteps& steps, const Window& window, const LaunchSchedule& launch,
                    std::int64_t whole_retreat);
  void hand_over(const Box& from, const Box& to);

  const RunSetup& setup_;
  DeviceTier& device_;
  double least_half_seconds_;
  WindowKernel& kernel_;
  KernelProfile profile_;
  Pacer pacer_;
  std::int64_t pitch_;
  WindowBuffers buffers_;
  WindowBuffers buffers_at_start_;
  Box last_extent_;
  bool ended_with_one_step_ = false;
};

}  // namespace chunkrun
