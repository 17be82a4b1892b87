#pragma once

#include "ranks/total_merger.hpp"
#include "stepping/launch_schedule.hpp"
#include "stepping/run_guard.hpp"
#include "stepping/run_setup.hpp"

namespace chunkrun {

/// Gathers every rank's devices' totals, applies the run's stop test, and takes its records.
class StopCheck {
 public:
  StopCheck(const RunSetup& setup, std::deque<DeviceTier>& devices, Ranks& ranks, RunGuard& guard)
      : setup_(setup),
        devices_(devices),
        merger_(devices, ranks),
        guard_(guard),
        test_(setup.run.rule->stop_test()),
        recorder_(setup.run.rule->recorder()),
        word_count_(tallied_words(*setup.run.rule)) {}

  /// Fills in the epoch's checks, and clears their totals.
  void begin(EpochSteps& steps);

  /// The first of the checks at which the test holds. This is where every device meets, since none
  /// may go on until all of their totals are in. `catch_up` is called to wait for them.
  std::optional<std::int64_t> first_that_holds(const EpochSteps& steps,
                                               const std::function<void()>& catch_up);

  /// Whether the test could hold at any of the epoch's first `count` steps.
  bool may_stop_within(const EpochSteps& steps, std::int64_t count) const;

  /// What the test said when it held, on the rank that judges it.
  const std::string& caveat() const { return caveat_; }

 private:
  bool is_tested(std::int64_t steps_done) const;
  /// Both have the words of each of the epoch's checks.
  void merge(std::span<const std::uint64_t> part, std::span<std::uint64_t> words) const;
  std::size_t judge(const EpochSteps& steps, TotalMerger::Words words);

  const RunSetup& setup_;
  std::deque<DeviceTier>& devices_;
  TotalMerger merger_;
  RunGuard& guard_;
  const StopTest* test_;
  const Recorder* recorder_;
  std::int64_t word_count_;
  std::string caveat_;
};

}  // namespace chunkrun
