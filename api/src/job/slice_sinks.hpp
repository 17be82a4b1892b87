#pragma once

#include <chunkrun/kernels/taps.hpp>
#include <chunkrun/paging/chunk_manager.hpp>

namespace chunkrun {

/// What outputs or checkpoints want of the run on one slice.
struct SliceSinks {
  using Take = decltype(Receivers::take);

  std::vector<RunOutput> outputs;
  std::vector<RunSnapshots> snapshots;
  /// Each with the index of its receivers.
  std::vector<std::pair<std::size_t, Take>> takes;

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
};

}  // namespace chunkrun
