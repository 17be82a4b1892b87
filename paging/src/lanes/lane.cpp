#include "lanes/lane.hpp"

#include <algorithm>
#include <chunkrun/core/host_limits.hpp>

namespace chunkrun {

void Failure::record(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (!error_) error_ = std::move(error);
  if (on_record_) on_record_();
}

void Failure::explain(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (error_) error_ = std::move(error);
}

bool Failure::occurred() const {
  const std::lock_guard lock(mutex_);
  return static_cast<bool>(error_);
}

void Failure::rethrow() const {
  const std::lock_guard lock(mutex_);
  if (error_) std::rethrow_exception(error_);
}

bool Ticket::is_done() const {
  if (lane == nullptr) return true;
  const std::lock_guard lock(lane->mutex_);
  return lane->done_ >= number;
}

void Ticket::wait() const {
  if (lane != nullptr) lane->wait_until_done(number);
}

void Tickets::add(Ticket ticket) {
  if (ticket.lane == nullptr) return;
  const auto same_lane = std::find_if(tickets_.begin(), tickets_.end(),
                                      [&](const Ticket& held) { return held.lane == ticket.lane; });
  if (same_lane == tickets_.end()) {
    tickets_.push_back(ticket);
  } else {
    same_lane->number = std::max(same_lane->number, ticket.number);
  }
}

void Tickets::add(const Tickets& others) {
  for (const Ticket& ticket : others.tickets_) add(ticket);
}

void Tickets::wait(const Lane* except) const {
  for (const Ticket& ticket : tickets_) {
    if (ticket.lane != except) ticket.wait();
  }
}

Lane::Lane(Failure& failure, cl::Queue queue, std::uint64_t most_in_flight, Timeline::Track track)
    : failure_(failure),
      queue_(std::move(queue)),
      most_in_flight_(most_in_flight),
      track_(std::move(track)) {
  server_ = start_thread([this] { serve(); });
  try {
    if (queue_) watcher_ = start_thread([this] { watch(); });
  } catch (...) {
    close();
    throw;
  }
}

Lane::~Lane() {
  close();
}

void Lane::close() {
  std::unique_lock lock(mutex_);
  done_changed_.wait(lock, [&] { return done_ == submitted_; });
  closing_ = true;
  lock.unlock();
  backlog_changed_.notify_all();
  in_flight_changed_.notify_all();
  server_.join();
  if (watcher_.joinable()) watcher_.join();
}

Ticket Lane::submit(Tickets after, Work work, const char* label) {
  std::unique_lock lock(mutex_);
  backlog_changed_.wait(lock, [&] { return backlog_.size() < longest_backlog_; });
  backlog_.push_back({std::move(after), std::move(work), label});
  backlog_changed_.notify_all();
  return {this, ++submitted_};
}

Ticket Lane::mark() {
  return submit({}, [this] { return queue_ ? cl::marker(queue()) : nullptr; });
}

void Lane::serve() {
  for (std::uint64_t number = 1;; ++number) {
    std::unique_lock lock(mutex_);
    backlog_changed_.wait(lock, [&] { return closing_ || !backlog_.empty(); });
    if (backlog_.empty()) return;
    Task task = std::move(backlog_.front());
    backlog_.pop_front();
    lock.unlock();
    backlog_changed_.notify_all();
    wait_until_done(number - std::min(number, most_in_flight_));
    // The queue is in order, so it keeps this lane's own tasks apart.
    task.after.wait(this);
    Started started{nullptr, task.label, Timeline::Clock::now()};
    started.event = perform(task);
    // What the task holds is released before anyone learns that it is done.
    task = {};
    if (!queue_) {
      complete(started);
      continue;
    }
    lock.lock();
    in_flight_.push_back(std::move(started));
    in_flight_changed_.notify_one();
  }
}

cl::Event Lane::perform(const Task& task) {
  try {
    cl::Event event = failure_.occurred() ? nullptr : task.work();
    if (event) cl::flush(queue());
    return event;
  } catch (...) {
    failure_.record(std::current_exception());
    // Commands that the task did enqueue still use their memory.
    if (queue_) clFinish(queue());
    return nullptr;
  }
}

void Lane::watch() {
  while (true) {
    std::unique_lock lock(mutex_);
    in_flight_changed_.wait(lock, [&] { return closing_ || !in_flight_.empty(); });
    if (in_flight_.empty()) return;
    const Started started = std::move(in_flight_.front());
    in_flight_.pop_front();
    lock.unlock();
    try {
      if (started.event) cl::wait(started.event.get());
    } catch (...) {
      failure_.record(std::current_exception());
    }
    complete(started);
  }
}

void Lane::complete(const Started& started) {
  if (track_) {
    if (started.label != nullptr) track_(started.label, std::max(started.time, last_end_));
    last_end_ = Timeline::Clock::now();
  }
  const std::lock_guard lock(mutex_);
  ++done_;
  done_changed_.notify_all();
}

void Lane::wait_until_done(std::uint64_t number) {
  std::unique_lock lock(mutex_);
  done_changed_.wait(lock, [&] { return done_ >= number; });
}

}  // namespace chunkrun
