#pragma once

#include <chunkrun/paging/ranks.hpp>

#include "ranks/total_merger.hpp"
#include "stepping/run_setup.hpp"

namespace chunkrun {

/// Looks after each device's Launch::workspace: the operator's constants, and its meetings' totals.
class Workspaces {
 public:
  Workspaces(const RunSetup& setup, std::deque<DeviceTier>& devices, Ranks& ranks)
      : setup_(setup), devices_(devices), ranks_(ranks), merger_(devices, ranks) {}

  void send_constants();
  /// Clears the words of this meeting and of all later ones.
  void clear_meetings(std::int64_t meeting);
  /// Adds up the words at `from` on every device of every rank, and gives them all the sum as those
  /// of `meeting`. `catch_up` is called to wait for them.
  void merge(std::int64_t from, std::int64_t meeting, const std::function<void()>& catch_up);

 private:
  std::int64_t first_word_of(std::int64_t meeting) const;
  /// Submits `enqueue(queue, workspace)` to each device.
  template <class Enqueue>
  Tickets on_each_device(Enqueue enqueue);

  const RunSetup& setup_;
  std::deque<DeviceTier>& devices_;
  Ranks& ranks_;
  TotalMerger merger_;
  /// A meeting's words, while they are being sent.
  std::vector<std::uint64_t> sum_;
};

}  // namespace chunkrun
