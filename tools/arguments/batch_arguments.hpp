#pragma once

#include <chunkrun/api/job.hpp>

#include "arguments/usage.hpp"

namespace chunkrun::tool {

/// The options for checkpoints and sharing, as they were typed.
struct BatchArguments {
  std::optional<std::string> checkpoint;
  std::optional<std::string> every;
  std::optional<std::string> time_limit;
  std::optional<std::string> share;
  bool resume = false;

  void describe(Usage& usage);

  /// The time limit is Slurm's unless one was given. Throws UsageError.
  std::optional<CheckpointOptions> checkpoint_options() const;
};

}  // namespace chunkrun::tool
