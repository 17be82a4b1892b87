#pragma once

#include <chunkrun/paging/ranks.hpp>
#include <deque>

#include "tiers/device_tier.hpp"

namespace chunkrun {

/// Adds up the words of totals over every device of every rank. It must last until the lanes are
/// idle.
class TotalMerger {
 public:
  using Words = std::span<const std::uint64_t>;

  struct Request {
    std::function<cl_mem(std::size_t device)> buffer_of;
    std::int64_t first_word = 0;
    std::int64_t word_count = 0;
    std::function<void(Words part, std::span<std::uint64_t> sum)> merge;
    /// Called on rank 0 with the sum.
    std::function<std::string(Words sum)> decide;
  };

  TotalMerger(std::deque<DeviceTier>& devices, Ranks& ranks) : devices_(devices), ranks_(ranks) {}

  /// Gives every rank what `decide` returns. `catch_up` waits for the devices' steps, and throws if
  /// a task has failed.
  std::string agree(const Request& request, const std::function<void()>& catch_up);

 private:
  std::deque<DeviceTier>& devices_;
  Ranks& ranks_;
  /// From each device in turn.
  std::vector<std::uint64_t> parts_;
};

}  // namespace chunkrun
