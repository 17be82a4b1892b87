#pragma once

#include <chunkrun/api/checkpoint_options.hpp>
#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/api/record_value.hpp>
#include <chunkrun/api/save.hpp>
#include <chunkrun/api/tap_specs.hpp>
#include <chunkrun/io/compression.hpp>
#include <chunkrun/io/if_exists.hpp>
#include <chunkrun/kernels/stencil.hpp>
#include <chunkrun/paging/chunk_manager.hpp>

namespace chunkrun {

/// What `chunkrun run` does, between files, grids or arrays. With inputs of more than two axes, the
/// stencil runs on each 2D slice. A volume stencil runs on the last three axes, and each such
/// volume counts as one slice.
struct Job {
  std::vector<DatasetSpec> inputs;
  /// Take stored numbers as they are, ignoring fill values and packing.
  bool raw = false;

  /// Each saves the field, the receivers or the record of that name. A record is a float64 series,
  /// behind the slices' axes, and of the types and nodata values takes only those for its name.
  std::vector<DatasetSpec> outputs;
  /// By default each field's own.
  std::optional<ElementType> output_type;
  Compression compression;
  /// A line to add to the outputs' `history`.
  std::string history;
  /// A picture of the first slice of the first field saved, or of the default output. Of a volume
  /// it shows the middle plane.
  std::optional<std::filesystem::path> preview;
  IfExists if_exists = IfExists::refuse;
  /// Files that the caller will write. The job is refused if one is among its inputs or outputs.
  std::vector<std::filesystem::path> other_outputs;

  /// May be left out only to copy, with 0 steps.
  std::optional<Stencil> stencil;
  Boundaries boundary;
  /// The compute type. By default float64 if any input needs it, else float32.
  std::optional<ElementType> precision;
  KernelChoice kernel = KernelChoice::automatic;
  bool fast_math = false;
  std::vector<SourceSpec> sources;
  std::vector<ReceiverSpec> receivers;

  /// Its host budget covers the inputs' caches of decoded chunks too.
  ManagerOptions manager;
  /// With `every`, each field is saved as its snapshots along a new first axis. With `only_plans`,
  /// no cell is read and no file is written.
  RunOptions run;

  /// With these, a request through `run.stop` cancels nothing. The job ends at its next barrier
  /// with a checkpoint and without its outputs, and its report says `run.was_interrupted`.
  /// While it is still checking its inputs, it ends at once and saves nothing.
  std::optional<CheckpointOptions> checkpoints;
  /// Lets the user's other processes read the running job's fields as `shm://NAME/FIELD`.
  std::optional<std::string> share;

  Align align = Align::automatic;
  /// In place of `output_type`, by the name of the field or receivers.
  std::map<std::string, ElementType> output_types;
  /// The value that stands for missing cells in every output, and in its place by name. A cell that
  /// has the value is given the next one. By default NaN, or an integer that no cell has.
  std::optional<long double> nodata;
  std::map<std::string, long double> output_nodata;
  /// Of every output. By default each one's name decides, as in format_for().
  std::optional<Format> format;

  /// The grid's shape. With no input, the fields start from their `init`s, or else at 0. Any inputs
  /// must have this shape.
  std::optional<Shape> size;

  /// Called as `manager.on_compiling` is. A compiler cannot be interrupted, so a request to stop
  /// waits for it, unless the program ends itself. `abandon()` prepares for that: it removes the
  /// drafts and the shared memory, and returns true. It does nothing and returns false if a
  /// checkpoint could keep a second's steps or more, or if the job has several ranks.
  std::function<void(double seconds, const std::function<bool()>& abandon)> on_compiling;

  /// Each is `NAME = EXPR`, as for Stencil::add_record(). The job computes the records that were
  /// added in either way and those that it saves, or all of them if it is shared.
  std::vector<std::string> records;
  std::int64_t record_every = 1;
  /// As for read_tables().
  std::vector<DatasetSpec> tables;
  /// For `random()` and `normal()`.
  std::uint64_t seed = 0;

  /// Saves a timeline there, as a TraceFile. With several ranks it is rank 0's.
  std::optional<std::filesystem::path> trace;
  /// With `size`, which is then of one plane, makes the grid a volume and the stencil a volume
  /// stencil.
  std::optional<std::int64_t> planes;
};

struct JobReport {
  Shape shape;
  std::int64_t slices = 1;
  ElementType type = ElementType::float32;
  /// The whole job, from opening the inputs to committing the outputs.
  double seconds = 0;
  /// Over all slices: the most steps, whether every one converged, and the sum of the times.
  RunSummary run;
  /// Cells x steps, added up over the slices. Steps before a resume do not count.
  double updates = 0;
  /// The cells that the outputs' types could not hold.
  std::int64_t saturated_cells = 0;
  Statistics statistics;
  CheckpointReport checkpoints;
  /// The step of each input that came from a running job, by its field.
  std::map<std::string, std::int64_t> shared_steps;
  /// Those in files and from output_to_array(). Empty unless this job wrote them, and on ranks
  /// other than 0.
  std::vector<OutputReport> outputs;
  /// Those that were computed. On ranks other than 0 they have no values.
  std::vector<RecordValue> records;
  /// Of a volume, whose `shape` is of one plane.
  std::optional<std::int64_t> planes;

  GridSize size() const { return {shape, planes}; }
};

/// Inputs are never modified, and each output is complete or absent. A UsageError comes before the
/// first step. With `manager.ranks`, every rank calls it, and any exception ends their use.
JobReport run_job(const Job& job);

class SpareManager;

/// For many small jobs. It keeps the threads, kernels and buffers of one that took under 128 MiB,
/// in case the next has the same devices and budgets. Thread-safe.
class JobRunner {
 public:
  JobRunner();
  /// As run_job(). The report's peaks take in the memory that was kept.
  JobReport run(const Job& job) const;

 private:
  std::shared_ptr<SpareManager> spare_;
};

}  // namespace chunkrun
