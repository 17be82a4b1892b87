#pragma once

#include <chunkrun/core/planner.hpp>

#include "copy_batch.hpp"

namespace chunkrun {

/// Submits the steps of one device's visits, and keeps track of which buffer holds each field.
class Visitor {
 public:
  /// Told of each task, with the useful updates in it.
  using TaskListener = std::function<void(Ticket, double)>;

  /// The band's windows must be reserved. `totals` is for a stop test's words, if there is one.
  Visitor(DeviceTier& device, WindowKernel& kernel, const Footprint& footprint, const Band& band,
          cl_mem totals, std::int64_t word_count);

  DeviceTier& device() const { return device_; }
  /// Where the field's latest cells are, or are to be gathered.
  Surface surface(std::size_t field) const { return {{before_[field], 0}, pitch_}; }

  /// Advances a gathered window through the epoch. The core is tallied after each of `checks`,
  /// which are counts of steps from the epoch's start, in order.
  void advance(const Epoch& epoch, const Window& window, std::span<const std::int64_t> checks,
               const TaskListener& listener);

 private:
  Launch next_launch(const Epoch& epoch, const Window& window, std::span<const std::int64_t> checks,
                     std::int64_t done);

  DeviceTier& device_;
  WindowKernel& kernel_;
  KernelProfile profile_;
  Shape reach_;
  std::int64_t pitch_;
  cl_mem totals_;
  std::int64_t word_count_;
  std::vector<const Memory*> before_;
  std::vector<const Memory*> after_;  ///< Null for a field that is not written.
};

}  // namespace chunkrun
