#pragma once

#include <chunkrun/api/simulate.hpp>

#include "checkpoint/output_claims.hpp"
#include "checkpoint/saved_work.hpp"
#include "checkpoint/schedule.hpp"
#include "checkpoint/writer.hpp"
#include "job/fingerprint.hpp"
#include "job/slice_sinks.hpp"

namespace chunkrun {

/// A job's checkpoints: what it resumes from, and the observer that has new ones written.
/// Ranks other than 0 only read from it, and call neither start(), begin_slice() nor the commits'
/// two.
class JobCheckpoints final : public RunObserver {
 public:
  using Path = std::filesystem::path;

  /// Takes the folder, and reads its manifests. `watch` began with the job. Throws UsageError.
  JobCheckpoints(const Job& job, const std::vector<Path>& files_read, const Stopwatch& watch);

  /// Whether the job that is being resumed wrote that output, or was about to.
  bool may_replace(const Path& output) const;

  /// Checks that the checkpoint is this job's and whole, unless a request to stop comes first.
  /// `oddities` and `tile` are as for JobFingerprint. Throws UsageError.
  void start(const JobSubject& subject, const std::shared_ptr<Oddities>& oddities,
             std::optional<Shape> tile, std::vector<ClaimedFile> outputs);
  /// The source through which the run must then read an input.
  std::shared_ptr<TileSource> for_run(const std::string& field,
                                      std::shared_ptr<TileSource> source) const {
    return fingerprint_ ? fingerprint_->for_run(field, std::move(source)) : source;
  }
  /// Every rank calls it next. The others open the checkpoint that rank 0 has checked.
  void join_ranks(const JobSubject& subject);

  /// How the job ended, if its outputs are committed already or it was stopped during the checks.
  std::optional<RunSummary> early_end() const;
  const std::optional<SavedWork>& saved() const { return saved_; }
  std::optional<SavedSlice> saved_slice(std::int64_t slice) const;
  /// Whether a slice has no steps left to take.
  bool is_over(const SavedSlice& slice) const;

  /// Where the run's snapshots, receivers and records are kept. This must then be its observer, and
  /// hold state_fields_of() the stencil.
  SliceSinks begin_slice(std::int64_t slice, const Fields& fields,
                         const std::vector<Receivers>& receivers);

  /// To be called on either side of the outputs' commit, once they are finished.
  void before_commit();
  void after_commit() const;

  CheckpointReport report() const;

  /// Any thread may call these two. The first is as OnCompiling.
  void note_compiling(double seconds);
  /// Unless the job has spent a second or more on steps, removes the drafts and returns true.
  bool abandon();

 private:
  std::int64_t at_barrier(RunView& view) override;
  void at_end(RunView& view) override;

  void refuse_if_foreign(const Fingerprint& fingerprint) const;
  void report_resume();
  void take_over_folder();
  std::string outputs_summary() const;

  const Job& job_;
  const CheckpointOptions& options_;
  const Stopwatch& watch_;
  CheckpointFolder folder_;
  OutputClaims claims_;
  std::optional<SavedWork> saved_;
  CheckpointSchedule schedule_;
  /// Passes a request to stop on to the ranks.
  std::stop_callback<std::function<void()>> on_stop_;
  std::optional<JobFingerprint> fingerprint_;
  std::optional<CheckpointWriter> writer_;
  std::vector<ClaimedFile> outputs_;
  std::vector<std::string> snapshot_fields_;
  std::vector<std::string> records_;
  std::optional<std::int64_t> check_every_;
  std::int64_t slice_count_ = 1;
  double guessed_write_seconds_ = 0;
  CheckpointReport report_;
  bool was_stopped_in_checks_ = false;
  /// Guards the next three.
  std::mutex abandon_mutex_;
  /// When the first barrier was, put later by each compile since.
  std::optional<double> stepping_since_;
  double compile_seconds_ = 0;
  bool is_abandoned_ = false;
  std::int64_t slice_ = 0;
  std::int64_t last_step_ = 0;
  /// What this job's earlier slices came to.
  std::int64_t earlier_steps_ = 0;
};

}  // namespace chunkrun
