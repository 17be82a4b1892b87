#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <utility>

namespace chunkrun {

/// One queued call, as a Pending sees it. Only the manager need implement it.
class Completion {
 public:
  virtual ~Completion() = default;

  virtual bool is_ready() const = 0;
  virtual void wait() = 0;
  virtual bool wait_for(std::chrono::nanoseconds /*limit*/) { return is_ready(); }
};

/// The result of a queued call. It may be dropped: if that call throws, the next get() on any
/// later call of the manager throws the same.
template <class Value = void>
class Pending {
 public:
  Pending(std::shared_ptr<Completion> completion, std::function<Value()> value)
      : completion_(std::move(completion)), value_(std::move(value)) {}

  bool is_ready() const { return completion_->is_ready(); }

  /// Sleeps until is_ready(), but for no longer than `limit`, and returns it. It throws nothing.
  bool wait_for(std::chrono::duration<double> limit) const {
    // A limit of centuries would overflow the clock.
    const std::chrono::duration<double> longest(1e9);
    return completion_->wait_for(
        std::chrono::duration_cast<std::chrono::nanoseconds>(std::min(limit, longest)));
  }

  /// Sleeps until the call has taken effect. Returns its result, or throws its exception.
  Value get() const {
    completion_->wait();
    return value_();
  }

  /// The same call, with the result that `value` gives once it has taken effect.
  template <class Function>
  auto giving(Function value) const {
    return Pending<decltype(value())>(completion_, std::move(value));
  }

 private:
  std::shared_ptr<Completion> completion_;
  std::function<Value()> value_;
};

}  // namespace chunkrun
