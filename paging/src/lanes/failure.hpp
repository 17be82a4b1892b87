#pragma once

#include <algorithm>
#include <exception>
#include <functional>
#include <mutex>

namespace chunkrun {

/// The first exception of the call that a manager is making, and which tasks it stops.
/// Thread-safe.
class Failure {
 public:
  /// Each includes the one before. Copies between tiers never stop, since a copy that is still
  /// queued may be the only one of an unrelated grid's tile.
  enum class Stops { nothing, deliveries, work };

  /// `on_record` is called after each exception, on its thread.
  explicit Failure(std::function<void()> on_record = [] {}) : on_record_(std::move(on_record)) {}

  /// Until clear(), an exception stops only what it must. Otherwise any stops all work.
  void spare_work() {
    const std::lock_guard lock(mutex_);
    least_ = Stops::nothing;
  }

  void record(std::exception_ptr error, Stops must_stop) {
    const std::lock_guard lock(mutex_);
    if (!error_) error_ = std::move(error);
    stops_ = std::max({stops_, least_, must_stop});
    on_record_();
  }

  bool stops(Stops tasks) const {
    const std::lock_guard lock(mutex_);
    return error_ && stops_ >= tasks;
  }
  bool occurred() const { return stops(Stops::nothing); }

  /// Throws the exception, if there is one that stops those tasks.
  void rethrow(Stops tasks = Stops::nothing) const {
    const std::lock_guard lock(mutex_);
    if (error_ && stops_ >= tasks) std::rethrow_exception(error_);
  }

  /// For the end of a call, when the lanes are idle.
  void clear() {
    const std::lock_guard lock(mutex_);
    error_ = nullptr;
    stops_ = Stops::nothing;
    least_ = Stops::work;
  }

 private:
  std::function<void()> on_record_;
  mutable std::mutex mutex_;
  std::exception_ptr error_;
  Stops stops_ = Stops::nothing;
  Stops least_ = Stops::work;
};

}  // namespace chunkrun
