#pragma once

#include "launch/tally_kernel.hpp"
#include "operator/fold_kernel.hpp"

namespace chunkrun {

/// The kernels for a list of passes, and the means to enqueue one turn of one pass.
class PassRunner {
 public:
  PassRunner(Context& context, const Rule& rule, const std::vector<Pass>& passes, Shape grid,
             bool has_meetings);

  /// The most turns that one launch of the pass takes.
  std::int64_t fused_turns(const Pass& pass) const;
  TallyKernel& tally_kernel(const Pass& pass) const;
  /// For all the passes, on one cell. It is an estimate.
  double seconds() const { return seconds_; }

  /// Enqueues the pass's planes and then its part. The launch has the whole rule's buffers.
  void enqueue(cl_command_queue queue, const Pass& pass, const Launch& launch, Pacer& pacer) const;

 private:
  void enqueue_with_planes(cl_command_queue queue, const Pass& pass, Launch launch,
                           Pacer& pacer) const;
  void enqueue_part(cl_command_queue queue, const Rule& part, Launch launch, Pacer& pacer) const;

  Shape grid_;
  bool slides_;
  std::map<const Rule*, std::unique_ptr<WindowKernel>> parts_;
  std::map<FoldKernel::Key, FoldKernel> folds_;
  double seconds_ = 0;
};

}  // namespace chunkrun
