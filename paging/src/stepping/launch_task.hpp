#pragma once

#include "stepping/launch_schedule.hpp"
#include "stepping/window_buffers.hpp"

namespace chunkrun {

/// Some launches on one window, which a device's compute lane enqueues as one task.
class LaunchTask {
 public:
  /// `buffers` have the parts that they play in the first launch. Only this lane may use `pacer`.
  LaunchTask(WindowKernel& kernel, cl_command_queue queue, WindowBuffers buffers,
             std::vector<Launch> launches, Pacer& pacer, EarlyEnd early_end);

  /// Cuts the launches into left and right halves on two of the device's queues, so that each half
  /// fills the device while the other drains. Does nothing unless the kernel allows it, and a half
  /// should take at least `least_seconds`.
  void halve(DeviceTier& device, std::int64_t reach_cols, double least_seconds);

  /// Enqueues it all, and returns an event of the first queue for the end.
  cl::Event operator()();

 private:
  void enqueue_next(cl_command_queue queue, WindowBuffers& buffers, const Launch& launch,
                    Pacer& pacer) const;
  void enqueue_halves();

  WindowKernel* kernel_;
  cl_command_queue queue_;
  WindowBuffers buffers_;
  /// Whole, or their left halves.
  std::vector<Launch> launches_;
  std::vector<Launch> right_halves_;
  cl_command_queue right_queue_ = nullptr;
  Pacer* pacer_;
  EarlyEnd early_end_;
};

}  // namespace chunkrun
