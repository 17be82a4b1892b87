#pragma once

#include <chunkrun/core/tile_operator.hpp>
#include <functional>
#include <stop_token>

namespace chunkrun {

/// Keeps a queue a fraction of a second ahead of its device, so that a request to stop need not
/// wait for more than that. Commands cannot be taken back once they are enqueued.
class Pacer {
 public:
  /// It lets everything through.
  Pacer() = default;
  explicit Pacer(const DeviceInfo& device);

  /// Without a token that can be stopped, it neither waits nor cuts anything.
  void obey(std::stop_token stop) { stop_ = std::move(stop); }

  /// Comes before work that is estimated to take so long. Throws Cancelled.
  void admit(cl_command_queue queue, double seconds);

  /// Admits and enqueues `cells` in pieces, whose sides are multiples of `grain`'s.
  void in_pieces(cl_command_queue queue, const Box& cells, Shape grain, double cells_per_second,
                 const std::function<void(const Box&)>& enqueue);

  /// Admits and enqueues a launch, in strips of rows if it is long and the kernel allows that.
  void enqueue(WindowKernel& kernel, cl_command_queue queue, const Launch& launch);

 private:
  std::stop_token stop_;
  std::int64_t compute_units_ = 1;
  /// These are by estimate. The first follows how long batches really take.
  double seconds_in_batch_ = 0;
  double seconds_admitted_ = 0;
  double seconds_in_last_batch_ = 0;
  cl::Event end_of_last_batch_;
};

/// A kernel that is made of others, and has a Pacer admit each of their launches.
class CompoundKernel : public WindowKernel {
 public:
  virtual void enqueue_paced(cl_command_queue queue, const Launch& launch, Pacer& pacer) = 0;

  void enqueue(cl_command_queue queue, const Launch& launch) final {
    Pacer idle;
    enqueue_paced(queue, launch, idle);
  }
};

/// The part of a launch that computes the cells within `part`.
Launch part_of(Launch launch, const Box& part);

}  // namespace chunkrun
