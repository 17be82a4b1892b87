#pragma once

#include "run/run_planning.hpp"
#include "tiers/word_buffer.hpp"

namespace chunkrun {

/// One device's buffers for SideWords.
struct SideBuffers {
  SideBuffers(DeviceTier& device, const SideWords& words)
      : totals(device, words.totals), table(device, words.table), changes(device, words.changes) {}

  WordBuffer totals;
  WordBuffer table;
  WordBuffer changes;
};

/// What all the parts of a run in progress work from. They only submit tasks, and so must outlive
/// the store's next barrier.
struct Running {
  Store& store;
  const Run& run;
  const Workload& work;
  const Preparation& prepared;
  const std::deque<SideBuffers>& side_buffers;
};

}  // namespace chunkrun
