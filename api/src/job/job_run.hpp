#pragma once

#include "job/job_checkpoints.hpp"
#include "job/job_outputs.hpp"
#include "managers/job_manager.hpp"
#include "share/host.hpp"

namespace chunkrun {

/// A job from the opening of its inputs to the commit of its outputs. The job must outlive it.
class JobRun {
 public:
  /// Makes every check that needs no cells. The job's `on_warning` and `ranks` must not be null.
  /// Its stencil has its records and tables. Throws UsageError.
  JobRun(const Job& job, const std::vector<std::filesystem::path>& table_files,
         std::shared_ptr<RunObserver> observer, SpareManager& spare);

  /// Leaves the report's time to the caller.
  JobReport run();

 private:
  void settle_stencil();
  ManagerOptions manager_options();
  /// How many slices the run that starts at this one takes, and the shape of its grids.
  std::int64_t count_from(std::int64_t slice) const {
    return std::min(batch_slices_, inputs_.slice_count() - slice);
  }
  GridSize run_size(std::int64_t slice = 0) const;
  Grid attach_to_compute(const std::string& field, std::int64_t slice);
  void check_budget();
  void start_sharing();
  Grid attach(const std::string& field, std::int64_t slice, ElementType type);
  Fields start_fields(std::int64_t slice);
  Fields resumed_fields(const SavedSlice& saved);
  StencilOptions options_for(std::int64_t slice) const;
  /// For the report and the status.
  std::vector<Record> latest_takes(std::int64_t slice);
  void replay(std::int64_t slice, std::int64_t steps, const SliceSinks& sinks);
  void replay_records(std::int64_t slice, std::int64_t steps, const SliceSinks& sinks);
  RunWatch watch_for(std::int64_t slice, const Fields& fields);
  RunSummary step_slice(std::int64_t slice, const Fields& fields, std::int64_t first_step,
                        SliceSinks sinks);
  void run_slice(std::int64_t slice, JobReport& report);
  void run_slices(JobReport& report);
  RunSummary plan();
  bool abandon();
  void stop_sharing();
  void warn_of_results(const JobReport& report) const;

  const Job& job_;
  std::shared_ptr<RunObserver> observer_;
  SpareManager& spare_;
  Stopwatch watch_;
  JobFields names_;
  JobInputs inputs_;
  /// The job's, with its cell sizes and coordinates.
  std::optional<Stencil> stencil_;
  StencilOptions options_;
  std::int64_t batch_slices_ = 1;
  std::map<std::string, std::shared_ptr<TileSource>> ground_sources_;
  std::optional<JobSources> sources_;
  std::vector<RecordValue> latest_records_;
  std::shared_ptr<Oddities> input_oddities_ = std::make_shared<Oddities>();
  std::optional<JobCheckpoints> checkpoints_;
  std::optional<JobOutputs> outputs_;
  /// Keeps abandon(), on its own thread, apart from changes to what it looks at.
  std::mutex abandon_mutex_;
  std::shared_ptr<share::Host> host_;
  std::unique_ptr<JobManager> manager_;
  /// The fields that start alike in every slice, so that their tiles are read once.
  Fields common_fields_;
  bool has_stepped_ = false;
};

/// As run_job(). If it has checkpoints or is shared, `observer` is called before those.
JobReport run_observed_job(Job job, std::shared_ptr<RunObserver> observer, SpareManager& spare);

}  // namespace chunkrun
