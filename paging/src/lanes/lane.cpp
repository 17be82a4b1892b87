#include "lanes/lane.hpp"

#include <algorithm>
#include <chunkrun/core/host_limits.hpp>

namespace chunkrun {

bool Ticket::is_done() const {
  return lane == nullptr || lane->done_ >= number;
}

void Ticket::wait() const {
  if (lane != nullptr) lane->wait_until_done(number);
}

bool Ticket::is_spoiled() const {
  if (lane == nullptr) return false;
  const std::lock_guard lock(lane->mutex_);
  const auto later = lane->spoiled_.upper_bound(number);
  return later != lane->spoiled_.begin() && number <= std::prev(later)->second;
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

Lane::Lane(Failure& failure, Role role, Timeline::Track track, cl::Queue queue,
           std::uint64_t most_in_flight)
    : failure_(failure),
      role_(role),
      queue_(std::move(queue)),
      most_in_flight_(most_in_flight),
      track_(std::move(track)) {}

Lane::~Lane() {
  std::unique_lock lock(mutex_);
  done_changed_.wait(lock, [&] { return done_ == submitted_; });
  closing_ = true;
  backlog_changed_.notify_all();
  in_flight_changed_.notify_all();
}

Ticket Lane::submit(Tickets after, Work work, const char* label, Ticket input) {
  std::unique_lock lock(mutex_);
  if (!server_.joinable()) server_ = start_thread([this] { serve(); });
  if (queue_ && !watcher_.joinable()) watcher_ = start_thread([this] { watch(); });
  backlog_changed_.wait(lock, [&] { return backlog_.size() < longest_backlog_; });
  after.add(input);
  backlog_.push_back({std::move(after), std::move(work), label, input});
  const Ticket ticket{this, ++submitted_};
  lock.unlock();
  backlog_changed_.notify_all();
  return ticket;
}

bool Lane::wait_for(const std::atomic<std::uint64_t>& count, std::uint64_t number,
                    std::condition_variable& changed, Patience& patience) {
  const auto is_reached = [&] { return count >= number; };
  const auto sleep = [&] {
    std::unique_lock lock(mutex_);
    changed.wait(lock, [&] { return closing_ || is_reached(); });
  };
  polls_ ? patience.wait(is_reached, sleep) : sleep();
  return is_reached();
}

void Lane::serve() {
  for (std::uint64_t number = 1; wait_for(submitted_, number, backlog_changed_, for_task_);
       ++number) {
    std::unique_lock lock(mutex_);
    Task task = std::move(backlog_.front());
    backlog_.pop_front();
    lock.unlock();
    backlog_changed_.notify_all();
    wait_until_done(number - std::min(number, most_in_flight_));
    // The queue is in order, so it keeps this lane's own tasks apart.
    task.after.wait(this);
    Started started{nullptr, task.label, Timeline::Clock::now()};
    perform(task, started);
    // What the task holds is released before anyone learns that it is done.
    task = {};
    if (!queue_) {
      complete(started);
      continue;
    }
    lock.lock();
    in_flight_.push_back(std::move(started));
    ++started_;
    lock.unlock();
    in_flight_changed_.notify_one();
  }
}

bool Lane::is_stopped() const {
  return role_ != Role::moves &&
         failure_.stops(role_ == Role::works ? Failure::Stops::work : Failure::Stops::deliveries);
}

void Lane::record_failure() {
  failure_.record(std::current_exception(),
                  role_ == Role::delivers ? Failure::Stops::deliveries : Failure::Stops::work);
}

void Lane::perform(const Task& task, Started& started) {
  started.is_spoiled = is_stopped() || task.input.is_spoiled();
  try {
    if (!started.is_spoiled) started.event = task.work();
    if (started.event) cl::flush(queue());
  } catch (...) {
    record_failure();
    started.is_spoiled = true;
    // Commands that the task did enqueue still use their memory.
    if (queue_) clFinish(queue());
  }
}

void Lane::watch() {
  for (std::uint64_t number = 1; wait_for(started_, number, in_flight_changed_, for_start_);
       ++number) {
    std::unique_lock lock(mutex_);
    Started started = std::move(in_flight_.front());
    in_flight_.pop_front();
    lock.unlock();
    try {
      if (cl_event event = started.event.get())
        for_event_.wait([&] { return cl::is_complete(event); }, [&] { cl::wait(event); });
    } catch (...) {
      record_failure();
      started.is_spoiled = true;
    }
    started.event = nullptr;
    // A task that was enqueued behind a failed one may have read that one's results.
    if (is_stopped()) started.is_spoiled = true;
    complete(started);
  }
}

void Lane::complete(const Started& started) {
  if (track_) {
    if (started.label != nullptr) track_(started.label, std::max(started.time, last_end_));
    last_end_ = Timeline::Clock::now();
  }
  const std::lock_guard lock(mutex_);
  const std::uint64_t number = done_ + 1;
  if (started.is_spoiled) {
    const bool follows_on = !spoiled_.empty() && spoiled_.rbegin()->second + 1 == number;
    spoiled_[follows_on ? spoiled_.rbegin()->first : number] = number;
  }
  done_ = number;
  done_changed_.notify_all();
}

void Lane::wait_until_done(std::uint64_t number) {
  wait_for(done_, number, done_changed_, for_completion_);
}

}  // namespace chunkrun
