#pragma once

#include <chunkrun/api/record_value.hpp>
#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/paging/manager_options.hpp>
#include <stop_token>

/// Looks into a job that runs with Job::share, as this user on this machine. See docs/sharing.md.
namespace chunkrun {

struct JobStatus {
  std::int64_t process = 0;
  Shape shape;
  ElementType type = ElementType::float32;
  std::vector<std::string> fields;
  /// The slice that it is on, from 0, and that slice's step at the latest barrier.
  std::int64_t slice = 0;
  std::int64_t slices = 1;
  std::int64_t step = 0;
  /// With a stop test, the most steps.
  std::int64_t steps = 0;
  /// From its first barrier to its latest, and the steps between those over all slices.
  double seconds = 0;
  std::int64_t steps_taken = 0;
  /// How many readers it holds a step for.
  std::int64_t readers = 0;
  Statistics statistics;
  std::vector<RecordValue> records;
  /// Of a volume, whose `shape` is of one plane.
  std::optional<std::int64_t> planes;

  GridSize size() const { return {shape, planes}; }
};

/// It costs the job nothing. Throws UsageError if no such job is running.
JobStatus status_of(const std::string& name);

class SeatedReader;

/// One step of a running job, which the job holds until this and all of its sources have gone.
class SharedStep {
 public:
  /// Waits for the job's next barrier. With no `fields`, all are held. Throws UsageError, or
  /// Cancelled on a request to stop, which ends the sources' waits too.
  explicit SharedStep(const std::string& name, const std::vector<std::string>& fields = {},
                      std::stop_token stop = {});

  std::int64_t step() const;
  std::int64_t slice() const;

  /// Its reads throw IoError once the job has ended or taken the step back. Throws UsageError
  /// unless the field is held.
  std::shared_ptr<TileSource> source(const std::string& field) const;

  /// Gives the step back now, though sources may be left.
  void release() const;

 private:
  std::shared_ptr<SeatedReader> reader_;
};

}  // namespace chunkrun
