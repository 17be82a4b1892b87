#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "chunks/chunk_encoder.hpp"

namespace chunkrun {

/// What one thread needs to turn blocks into chunks.
struct Workbench {
  ChunkEncoder encoder;
  std::vector<std::byte> converted;
  std::vector<std::byte> chunk;
};

/// Calls `work` with each number below `count`, on that many threads at most, of which this is one.
/// Throws what the first call to fail threw.
void for_each_in_parallel(std::int64_t count, std::int64_t threads,
                          const std::function<void(std::int64_t, Workbench&)>& work);

/// Up to a thread a core, started as they are needed. Jobs that have not begun go with the pool.
class EncoderPool {
 public:
  using Job = std::function<void(Workbench&)>;

  EncoderPool();

  /// Waits while the queue is full. Both throw what the first job to fail threw.
  void submit(Job job);
  void wait_for_all();
  /// The same, but it throws nothing.
  void drain();

  /// Counts one more file among those that share the pool, and returns how many there are.
  int count_file() { return ++files_; }

 private:
  void work(const std::stop_token& stop);

  std::size_t most_threads_;
  std::atomic<int> files_ = 0;
  std::mutex mutex_;
  std::condition_variable_any job_added_;
  std::condition_variable job_done_;
  std::deque<Job> queue_;
  std::size_t unfinished_ = 0;
  std::exception_ptr error_;
  std::vector<std::jthread> threads_;
};

}  // namespace chunkrun
