#pragma once

#include "plan/planner.hpp"

namespace chunkrun::test {

/// One sweep over the grid.
struct Epoch {
  std::int64_t steps = 0;
  std::vector<Window> windows;
};

/// The run's `index`th epoch, if no tile sleeps.
inline Epoch plan_epoch(const Workload& work, const Plan& plan, std::int64_t index,
                        std::int64_t first_step) {
  const std::int64_t steps = epoch_length(work, plan, first_step);
  const Box all = Box::of(work.tiling.counts());
  return {steps, plan_windows(work, plan, index, steps, {&all, 1})};
}

}  // namespace chunkrun::test
