#pragma once

#include <chunkrun/core/opencl.hpp>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "lanes/timeline.hpp"

namespace chunkrun {

/// The first exception on any of a manager's lanes. Once there is one, no more work starts.
class Failure {
 public:
  /// `on_record` is called after each exception, on its thread.
  explicit Failure(std::function<void()> on_record = nullptr) : on_record_(std::move(on_record)) {}

  void record(std::exception_ptr error);
  /// If there has been a failure, reports this as its cause from now on.
  void explain(std::exception_ptr error);
  bool occurred() const;
  void rethrow() const;

 private:
  std::function<void()> on_record_;
  mutable std::mutex mutex_;
  std::exception_ptr error_;
};

class Lane;

/// Names one task of a lane. The default ticket is already done.
struct Ticket {
  Lane* lane = nullptr;
  std::uint64_t number = 0;

  bool is_done() const;
  /// Sleeps until the task has completed, failed or been skipped.
  void wait() const;
};

/// Tickets to wait for. A lane completes its tasks in order, so only its latest ticket is kept.
class Tickets {
 public:
  void add(Ticket ticket);
  void add(const Tickets& others);
  void wait(const Lane* except = nullptr) const;

 private:
  std::vector<Ticket> tickets_;
};

/// A thread that runs tasks in order, each once the tickets that it names are done.
///
/// It waits for other lanes on the host, because on NVIDIA's driver an enqueue with another queue's
/// event in its wait list blocks. Tickets name earlier tasks only, so lanes cannot deadlock.
class Lane {
 public:
  /// Enqueues commands and returns the last one's event, or works on the host and returns null.
  using Work = std::function<cl::Event()>;

  /// A lane for work on the host.
  explicit Lane(Failure& failure, Timeline::Track track = nullptr)
      : Lane(failure, nullptr, 1, std::move(track)) {}
  /// A lane that drives `queue`, with at most `most_in_flight` tasks enqueued and incomplete.
  Lane(Failure& failure, cl::Queue queue, std::uint64_t most_in_flight,
       Timeline::Track track = nullptr);
  /// Waits for every task.
  ~Lane();
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  cl_command_queue queue() const { return queue_.get(); }

  /// Lets that many tasks wait, if it is more than the usual. Call it before any is submitted.
  void allow_backlog(std::size_t tasks) { longest_backlog_ = std::max(longest_backlog_, tasks); }

  /// Blocks while the lane's backlog is full. A task with a label appears on the lane's track.
  Ticket submit(Tickets after, Work work, const char* label = nullptr);

  /// A ticket that is done when all that was submitted is: a marker, if the lane has a queue.
  Ticket mark();

 private:
  friend struct Ticket;

  struct Task {
    Tickets after;
    Work work;
    const char* label = nullptr;
  };

  struct Started {
    cl::Event event;
    const char* label;
    Timeline::Clock::time_point time;
  };

  void close();
  void serve();
  cl::Event perform(const Task& task);
  void watch();
  void complete(const Started& started);
  void wait_until_done(std::uint64_t number);

  Failure& failure_;
  cl::Queue queue_;
  std::uint64_t most_in_flight_;
  Timeline::Track track_;
  std::mutex mutex_;
  std::condition_variable backlog_changed_;
  std::condition_variable in_flight_changed_;
  std::condition_variable done_changed_;
  /// Enough for the transfers of the next few windows, with the default tiles and any budget.
  std::size_t longest_backlog_ = 32768;
  std::deque<Task> backlog_;
  std::deque<Started> in_flight_;
  Timeline::Clock::time_point last_end_;
  std::uint64_t submitted_ = 0;
  std::uint64_t done_ = 0;
  bool closing_ = false;
  std::jthread server_;
  /// Follows the queue's events, so that the server is free to keep the queue fed.
  std::jthread watcher_;
};

}  // namespace chunkrun
