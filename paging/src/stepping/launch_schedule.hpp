#pragma once

#include <stop_token>

#include "plan/planner.hpp"

namespace chunkrun {

/// What ends an epoch's launches before they are all made.
struct EarlyEnd {
  std::stop_token stop;
  /// Whether that is no failure of the tasks, since the run will discard what they compute.
  bool is_quiet = false;
};

/// What is asked of an epoch's steps, in counts from its start.
class EpochSteps {
 public:
  EpochSteps(std::int64_t first, std::int64_t planned) : first_step(first), count_(planned) {}

  std::int64_t count() const { return count_; }
  /// The only way to change the count. Windows' margins and tables are sized for the planned one.
  void shorten_to(std::int64_t most) { count_ = std::min(count_, most); }

  std::int64_t first_step;
  /// Cells are tallied for the stop test or a record after each of these, which are in order.
  std::vector<std::int64_t> checks;
  /// Whether the last launch takes one step, so that its two buffers show what that step changed.
  bool ends_with_one_step = false;
  /// As Launch::meeting.
  std::optional<std::int64_t> meeting;
  EarlyEnd early_end;

 private:
  std::int64_t count_;
};

/// Divides an epoch into launches, one at a time.
class LaunchSchedule {
 public:
  /// Both must outlive it.
  LaunchSchedule(const EpochSteps& steps, const KernelProfile& kernel)
      : steps_(&steps), kernel_(&kernel) {}

  /// Moves on to the next launch, if there is one.
  bool next() {
    if (done == steps_->count()) return false;
    const auto check = std::upper_bound(steps_->checks.begin(), steps_->checks.end(), done);
    const bool has_check = check != steps_->checks.end();
    const std::int64_t end = has_check ? *check : steps_->count();
    std::int64_t last_steps = has_check ? kernel_->tallied_steps : kernel_->fused_steps;
    if (end == steps_->count() && steps_->ends_with_one_step) last_steps = 1;
    const bool is_last = end - done <= last_steps;
    const bool leaves_last = has_check || steps_->ends_with_one_step;
    const std::int64_t earlier = steps;
    steps = is_last ? end - done
                    : std::min(kernel_->fused_steps, end - done - (leaves_last ? last_steps : 0));
    tally = is_last && has_check ? std::optional(check - steps_->checks.begin()) : std::nullopt;
    done += steps;
    retreat += std::max(earlier, steps);
    return true;
  }

  std::int64_t steps = 0;
  std::int64_t done = 0;  ///< After this launch.
  /// Which of the checks it ends on.
  std::optional<std::int64_t> tally;
  /// How far a skewed window's seams have moved, in multiples of the reach. Each launch moves them
  /// at least as far as the one before did, or it would overwrite rows that the next window needs.
  std::int64_t retreat = 0;

 private:
  const EpochSteps* steps_;
  const KernelProfile* kernel_;
};

}  // namespace chunkrun
