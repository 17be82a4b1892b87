#pragma once

#include <chunkrun/api/checkpoint_options.hpp>

namespace chunkrun {

/// Decides when a job makes a checkpoint and when it ends. It reads no clock and writes no file.
class CheckpointSchedule {
 public:
  struct Barrier {
    /// Since the job began.
    double seconds = 0;
    /// Taken by all of the slices so far, before a resume too.
    std::int64_t steps = 0;
    bool is_asked_to_stop = false;
    bool is_writing = false;
    /// What a checkpoint is expected to take.
    double write_seconds = 0;
  };

  struct Decision {
    bool saves = false;
    /// For the next epoch, or 0 to end the job.
    std::int64_t most_steps = 0;
  };

  /// `is_saved` says whether a checkpoint holds the job as its first barrier will find it.
  CheckpointSchedule(const CheckpointOptions& options, bool is_saved);

  Decision decide(const Barrier& now);

 private:
  void measure(const Barrier& now);
  bool is_due(const Barrier& now) const;
  std::int64_t steps_within(double seconds) const;
  std::int64_t steps_in_interval(const Barrier& now) const;
  std::int64_t steps_before_limit(const Barrier& now) const;

  std::variant<std::int64_t, Seconds> every_;
  std::optional<Seconds> time_limit_;
  bool is_saved_;
  std::optional<Barrier> previous_;
  Barrier last_saved_;
  /// The latest epoch's, or 0 before the first.
  std::int64_t epoch_steps_ = 0;
  double epoch_seconds_ = 0;
  double shortest_epoch_seconds_ = 0;
};

}  // namespace chunkrun
