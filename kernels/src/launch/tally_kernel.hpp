#pragma once

#include "launch/kernel_base.hpp"

namespace chunkrun {

/// A pass over the cells that a launch owns, which adds them to its tally.
class TallyKernel final : public KernelBase {
 public:
  /// With `settles`, the totals are a meeting's.
  TallyKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid, bool settles);

  void enqueue(cl_command_queue queue, const Launch& launch) override;
  /// Turns a meeting's complete words into the values that the step reads.
  void settle(cl_command_queue queue, const Tally& words) const;
};

}  // namespace chunkrun
