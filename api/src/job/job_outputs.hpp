#pragma once

#include <chunkrun/api/simulate.hpp>
#include <chunkrun/io/output_files.hpp>
#include <chunkrun/io/preview.hpp>

#include "checkpoint/output_claims.hpp"
#include "datasets/row_writer.hpp"
#include "datasets/watched_cells.hpp"
#include "job/job_inputs.hpp"
#include "job/job_taps.hpp"
#include "job/slice_sinks.hpp"

namespace chunkrun {

/// Every file that the job reads. `sources` is null for a copy.
std::vector<std::filesystem::path> files_read(const Job& job, const JobInputs& inputs,
                                              const JobSources* sources);

/// A job's output files, from the checks before the first step to the commit after the last.
/// On ranks other than 0 its sinks are null, except for Zarr, and there is nothing to commit.
class JobOutputs {
 public:
  using PathTest = std::function<bool(const std::filesystem::path&)>;

  /// `read` is from files_read(), `type` is the compute type, and `is_own` names files that may be
  /// replaced in any case. Throws UsageError if an output could not be written.
  JobOutputs(const Job& job, const JobFields& names, const JobInputs& inputs,
             const std::vector<std::filesystem::path>& read, ElementType type, PathTest is_own);

  /// Makes a slice stand for the stack that starts with it, in which each has that many rows.
  void take_stacks(std::int64_t slice_rows) { slice_rows_ = slice_rows; }

  /// Every file that commit() makes.
  std::vector<ClaimedFile> files() const;
  /// Where one snapshot of that field is saved.
  std::vector<std::shared_ptr<TileSink>> snapshot_sinks(const std::string& field,
                                                        std::int64_t slice,
                                                        std::int64_t index) const;

  /// Where a run on one slice is to send its results.
  SliceSinks begin_slice(std::int64_t slice, const Fields& fields);
  /// To be called when that run is over, with the steps that it took.
  void end_slice(std::int64_t steps);

  /// Completes every file under its hidden name.
  void finish();
  /// Gives the finished files their names.
  void commit();
  /// Any thread may call it during a run. The picture has no draft before finish().
  void discard() { files_.discard(); }

  /// Of the fields and samples that were saved.
  Oddities& oddities() const { return *oddities_; }
  /// Warns of cells that could not be stored as they were. Valid after finish().
  std::vector<OutputReport> report() const;
  /// What went into the picture, which the manager counts as written.
  std::int64_t previewed_bytes() const { return previewed_bytes_; }

 private:
  struct Saved {
    std::string field;
    /// Which of the job's receivers it holds, unless it holds the field.
    std::optional<std::size_t> receivers;
    /// Null unless it is a file or a CallerArray that this rank writes.
    std::shared_ptr<OutputDataset> dataset;
    DatasetSpec spec;
    /// Whether `field` names a record.
    bool is_record = false;

    bool has_rows() const { return receivers || is_record; }
  };

  IfExists if_exists(const std::filesystem::path& path) const;
  void add(const DatasetSpec& output, bool is_record, const JobInputs& inputs);
  OutputOptions options_for_record(const std::string& name, const JobInputs& inputs) const;
  OutputOptions options_for_cells(const Saved& saved, const JobInputs& inputs) const;
  /// The rows that receivers or a record have after that many steps, and the cells in each.
  Shape rows_of(const Saved& saved, std::int64_t steps) const;
  std::shared_ptr<RowWriter> begin_rows(const Saved& saved, std::int64_t slice);
  void add_in_memory(Saved saved, const JobInputs& inputs);
  void check_in_memory(const Saved& saved) const;
  void add_preview(const std::string& field, const JobInputs& inputs);
  std::shared_ptr<TileSink> sink_of(const Saved& saved, std::int64_t slice) const;

  const Job& job_;
  GridSize size_;
  ElementType type_;
  PathTest is_own_;
  std::vector<std::filesystem::path> read_;
  std::int64_t slice_count_;
  std::int64_t slice_rows_ = 0;
  bool may_stop_early_;
  OutputFiles files_;
  std::vector<Saved> saved_;
  std::shared_ptr<Preview> preview_;
  std::string previewed_;
  std::int64_t previewed_bytes_ = 0;
  std::vector<std::shared_ptr<RowWriter>> row_writers_;
  std::int64_t most_steps_ = 0;
  std::shared_ptr<Oddities> oddities_ = std::make_shared<Oddities>();
};

}  // namespace chunkrun
