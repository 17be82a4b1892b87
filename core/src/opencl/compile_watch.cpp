#include "opencl/compile_watch.hpp"

#include <chunkrun/core/host_limits.hpp>
#include <utility>

namespace chunkrun {
namespace {

cl_int status_of(const cl::Event& event) {
  cl_int status = CL_COMPLETE;
  clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return status;
}

}  // namespace

CompileWatch::CompileWatch(OnCompiling on_compiling)
    : on_compiling_(std::move(on_compiling)),
      thread_(start_thread([this](const std::stop_token& stop) { watch(stop); })) {}

std::shared_ptr<void> CompileWatch::building() {
  {
    const std::lock_guard lock(mutex_);
    build_.emplace();
  }
  has_work_.notify_one();
  return {nullptr, [this](void*) {
            const std::lock_guard lock(mutex_);
            build_.reset();
          }};
}

void CompileWatch::follow(cl::Event launch) {
  const std::lock_guard lock(mutex_);
  if (launches_.empty()) {
    waiting_ = {};
    has_work_.notify_one();
  }
  drop_started();
  launches_.push_back(std::move(launch));
}

void CompileWatch::drop_started() {
  while (!launches_.empty() && status_of(launches_.front()) <= CL_RUNNING) {
    launches_.pop_front();
    waiting_ = {};
    is_held_up_ = false;
  }
}

std::optional<double> CompileWatch::seconds_compiling() {
  drop_started();
  if (build_) return build_->seconds();
  if (launches_.empty()) return std::nullopt;
  // One look could catch a launch that is merely about to start.
  if (std::exchange(is_held_up_, status_of(launches_.front()) == CL_SUBMITTED))
    return waiting_.seconds();
  if (!is_held_up_) waiting_ = {};
  return std::nullopt;
}

void CompileWatch::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [&] { return build_ || !launches_.empty(); })) {
    has_work_.wait_for(lock, stop, std::chrono::milliseconds(100), [] { return false; });
    if (stop.stop_requested()) return;
    const std::optional<double> seconds = seconds_compiling();
    lock.unlock();
    if (seconds) on_compiling_(*seconds);
    lock.lock();
  }
}

}  // namespace chunkrun
