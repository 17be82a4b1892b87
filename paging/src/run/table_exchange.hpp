#pragma once

#include <chunkrun/paging/ranks.hpp>

#include "stepping/launch_schedule.hpp"
#include "stepping/run_setup.hpp"
#include "tiers/tiers.hpp"

namespace chunkrun {

/// Carries an operator's StepTable, if it has one, to the devices and back for each epoch. Rank 0
/// takes the results of all ranks.
class TableExchange {
 public:
  TableExchange(const RunSetup& setup, Tiers& tiers, Ranks& ranks)
      : setup_(setup), tiers_(tiers), ranks_(ranks), table_(setup.run.rule->step_table()) {}

  void send(const EpochSteps& steps);
  /// Starts reading back the table of the epoch last sent, as far as `steps` goes.
  void collect(const EpochSteps& steps);

 private:
  /// The table as it is sent, and then each device's copy.
  struct Trip {
    std::vector<std::vector<std::uint64_t>> words;
    Tickets done;
  };

  const RunSetup& setup_;
  Tiers& tiers_;
  Ranks& ranks_;
  const StepTable* table_;
  std::deque<Trip> trips_;
};

}  // namespace chunkrun
