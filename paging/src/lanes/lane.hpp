#pragma once

#include <chunkrun/core/opencl.hpp>
#include <chunkrun/core/patience.hpp>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "lanes/failure.hpp"
#include "lanes/timeline.hpp"

namespace chunkrun {

class Lane;

/// Names one task of a lane. The default ticket is already done.
struct Ticket {
  Lane* lane = nullptr;
  std::uint64_t number = 0;

  bool is_done() const;
  /// Sleeps until the task has completed, failed or been skipped.
  void wait() const;
  /// Whether it is done and has failed or been skipped, so that what it wrote is not valid.
  bool is_spoiled() const;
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

  /// What its tasks do, which decides whether they still run after a failure.
  enum class Role {
    moves,     ///< Tiles between tiers.
    works,     ///< Reads or computes new cells.
    delivers,  ///< Calls sinks and callbacks, or copies to and from the caller's memory.
  };

  /// With a `queue` it drives that, with at most `most_in_flight` tasks enqueued and incomplete.
  /// Its threads start with its first task.
  Lane(Failure& failure, Role role, Timeline::Track track = nullptr, cl::Queue queue = nullptr,
       std::uint64_t most_in_flight = 1);
  /// Waits for every task.
  ~Lane();
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  cl_command_queue queue() const { return queue_.get(); }

  /// Lets that many tasks wait, if it is more than the usual. Call it before any is submitted.
  void allow_backlog(std::size_t tasks) { longest_backlog_ = std::max(longest_backlog_, tasks); }

  /// For a lane without a queue whose tasks are brief and waited for. One with a queue always
  /// polls.
  void poll_briefly() { polls_ = true; }

  /// Blocks while the lane's backlog is full. A task with a label appears on the lane's track.
  /// It comes after `input` too, and is skipped if that is spoiled.
  Ticket submit(Tickets after, Work work, const char* label = nullptr, Ticket input = {});

  /// A ticket that is done when all that was submitted is.
  Ticket mark() { return {this, submitted_}; }

 private:
  friend struct Ticket;

  struct Task {
    Tickets after;
    Work work;
    const char* label = nullptr;
    Ticket input;
  };

  struct Started {
    cl::Event event;
    const char* label;
    Timeline::Clock::time_point time;
    bool is_spoiled = false;
  };

  void serve();
  bool is_stopped() const;
  void record_failure();
  void perform(const Task& task, Started& started);
  void watch();
  void complete(const Started& started);
  void wait_until_done(std::uint64_t number);
  /// Waits until `count` has reached `number`, and returns true, or else until the lane closes.
  bool wait_for(const std::atomic<std::uint64_t>& count, std::uint64_t number,
                std::condition_variable& changed, Patience& patience);

  Failure& failure_;
  Role role_;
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
  // These three change under the mutex, and are polled without it.
  std::atomic<std::uint64_t> submitted_ = 0;
  std::atomic<std::uint64_t> started_ = 0;
  std::atomic<std::uint64_t> done_ = 0;
  Patience for_task_;
  Patience for_start_;
  Patience for_event_;
  Patience for_completion_;
  /// The spoiled tasks, as runs from a first number to a last.
  std::map<std::uint64_t, std::uint64_t> spoiled_;
  bool closing_ = false;
  bool polls_ = queue_ != nullptr;
  std::jthread server_;
  /// Follows the queue's events, so that the server is free to keep the queue fed.
  std::jthread watcher_;
};

}  // namespace chunkrun
