#pragma once

#include <chunkrun/core/warnings.hpp>
#include <chunkrun/paging/chunk_manager.hpp>
#include <mutex>

namespace chunkrun {

/// A manager that can serve one job after another.
class JobManager : public ChunkManager {
 public:
  explicit JobManager(const ManagerOptions& asked) : JobManager(asked, std::make_shared<Voice>()) {}

  /// Returns the counts since its job began. The peaks include what earlier jobs left allocated.
  Statistics end_job();

 private:
  friend class SpareManager;
  /// Passes its warnings to the job that it is serving.
  struct Voice {
    std::mutex mutex;
    Warn warn;
    bool has_warned = false;
  };

  JobManager(const ManagerOptions& asked, const std::shared_ptr<Voice>& voice);
  static ManagerOptions speaking_through(const std::shared_ptr<Voice>& voice,
                                         ManagerOptions options);
  /// Returns false if it has warned, since it would not give a warning again.
  bool turn_to(Warn warn);

  ManagerOptions asked_;
  std::shared_ptr<Voice> voice_;
  /// Over all the jobs that have ended.
  Statistics totals_;
  /// Of the grids that it has had. Each may have left blocks of another size in its pools.
  std::vector<Shape> shapes_;
};

/// Keeps the manager of a small job, whose time goes mostly on starting threads and touching new
/// memory. Thread-safe.
class SpareManager {
 public:
  /// The one that is kept, if it has those options, or else a new one.
  std::unique_ptr<JobManager> take(const ManagerOptions& options);
  /// For a manager whose job has ended, and whose grids had that shape and are gone. It is kept
  /// only if it holds little memory.
  void offer(std::unique_ptr<JobManager> manager, Shape shape);
  void drop() { exchange(nullptr); }

 private:
  std::unique_ptr<JobManager> exchange(std::unique_ptr<JobManager> manager);

  std::mutex mutex_;
  std::unique_ptr<JobManager> kept_;
};

}  // namespace chunkrun
