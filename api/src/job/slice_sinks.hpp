#pragma once

#include <chunkrun/kernels/taps.hpp>
#include <chunkrun/paging/chunk_manager.hpp>

namespace chunkrun {

/// What outputs or checkpoints want of the run on one slice.
struct SliceSinks {
  using Take = decltype(Receivers::take);
  using TakeValue = decltype(Record::take);

  std::vector<RunOutput> outputs;
  std::vector<RunSnapshots> snapshots;
  /// Each with the index of its receivers.
  std::vector<std::pair<std::size_t, Take>> takes;
  /// Several may have one name.
  std::vector<Record> records;

  /// Calls all the takes of those receivers.
  Take take_for(std::size_t receivers) const {
    std::vector<Take> own;
    for (const auto& [index, take] : takes) {
      if (index == receivers) own.push_back(take);
    }
    return [own](std::int64_t step, const void* samples) {
      for (const Take& take : own) take(step, samples);
    };
  }

  /// The same for a record.
  TakeValue take_for(const std::string& record) const {
    std::vector<TakeValue> own;
    for (const Record& each : records) {
      if (each.name == record) own.push_back(each.take);
    }
    return [own](std::int64_t steps_done, double value) {
      for (const TakeValue& take : own) take(steps_done, value);
    };
  }
};

}  // namespace chunkrun
