#include "chunks/encoder_pool.hpp"

#include <chunkrun/core/host_limits.hpp>

namespace chunkrun {
namespace {

constexpr std::size_t jobs_a_thread = 4;

}  // namespace

void for_each_in_parallel(std::int64_t count, std::int64_t threads,
                          const std::function<void(std::int64_t, Workbench&)>& work) {
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  const auto take_turns = [&] {
    try {
      Workbench bench;
      for (std::int64_t number = next++; number < count && !has_failed; number = next++)
        work(number, bench);
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  };
  std::vector<std::jthread> others;
  while (std::ssize(others) + 1 < std::min(threads, count))
    others.push_back(start_thread(take_turns));
  take_turns();
  others.clear();
  if (failure) std::rethrow_exception(failure);
}

EncoderPool::EncoderPool() : most_threads_(static_cast<std::size_t>(host_core_count())) {}

void EncoderPool::submit(Job job) {
  std::unique_lock lock(mutex_);
  job_done_.wait(lock, [&] { return error_ || unfinished_ < jobs_a_thread * most_threads_; });
  if (error_) std::rethrow_exception(error_);
  if (threads_.size() < most_threads_ && unfinished_ >= threads_.size())
    threads_.push_back(start_thread([this](const std::stop_token& stop) { work(stop); }));
  queue_.push_back(std::move(job));
  ++unfinished_;
  job_added_.notify_one();
}

void EncoderPool::drain() {
  std::unique_lock lock(mutex_);
  job_done_.wait(lock, [&] { return unfinished_ == 0; });
}

void EncoderPool::wait_for_all() {
  drain();
  const std::lock_guard lock(mutex_);
  if (error_) std::rethrow_exception(error_);
}

void EncoderPool::work(const std::stop_token& stop) {
  Workbench bench;
  std::unique_lock lock(mutex_);
  while (job_added_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    Job job = std::move(queue_.front());
    queue_.pop_front();
    std::exception_ptr error = error_;
    lock.unlock();
    try {
      if (!error) job(bench);
    } catch (...) {
      error = std::current_exception();
    }
    job = nullptr;
    lock.lock();
    if (!error_) error_ = error;
    --unfinished_;
    job_done_.notify_all();
  }
}

}  // namespace chunkrun
