#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <variant>

namespace chunkrun {

using Seconds = std::chrono::duration<double>;

/// How a job saves its work, so that a later one can go on from it. See docs/checkpoints.md.
struct CheckpointOptions {
  /// Made if need be. One job uses it at a time.
  std::filesystem::path folder;
  /// Steps or time between checkpoints.
  std::variant<std::int64_t, Seconds> every = Seconds(600);
  /// Whether to go on from the folder's checkpoint, if it has one. Otherwise such a folder is
  /// refused, or emptied with IfExists::replace.
  bool resume = false;
  /// Counted from the call of run_job(). The job ends with a checkpoint before it has passed.
  std::optional<Seconds> time_limit;
  /// Called once a checkpoint is verified, with its step and the share of the job that it covers.
  std::function<void(std::int64_t step, double share_done)> on_resume;
};

struct CheckpointReport {
  /// The step of the checkpoint that the job went on from.
  std::optional<std::int64_t> resumed_at;
  /// Whether an earlier job had committed these outputs, so that this one did nothing.
  bool was_finished = false;
  std::int64_t written = 0;
  /// The time that they took, most of it while the steps went on.
  double seconds = 0;
  /// Whether a request to stop had come, on any rank, when the job ended.
  bool was_asked_to_stop = false;
};

}  // namespace chunkrun
