#pragma once

#include <functional>
#include <memory>
#include <utility>

namespace chunkrun {

/// One queued call.
class Completion {
 public:
  virtual ~Completion() = default;

  virtual bool is_ready() const = 0;
  virtual void wait() = 0;
};

/// The result of a queued call. It may be dropped: if that call is refused, the next wait on any
/// later call of the manager throws the refusal.
template <class Value = void>
class Pending {
 public:
  Pending(std::shared_ptr<Completion> completion, std::function<Value()> value)
      : completion_(std::move(completion)), value_(std::move(value)) {}

  bool is_ready() const { return completion_->is_ready(); }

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
