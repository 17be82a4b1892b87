#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "calls.hpp"

/// A handle is a serial number in one table, so that a bad one is found without following it.
namespace chunkrun::c {

enum class Kind { options, stencil, manager, grid, store };

/// The object goes when its handle is freed, or its `manager` is if it has one.
void* add_handle(Kind kind, std::shared_ptr<void> object, const void* manager = nullptr);
/// The object outlives the result, whatever other threads free. Both throw BadHandle.
std::shared_ptr<void> find_handle(Kind kind, const void* handle);
void free_handle(Kind kind, const void* handle);

/// Marks this thread as being in a callback of the caller's. Managers, grids and stores are refused
/// to it, since they would wait for the call that made the callback.
class InCallback {
 public:
  InCallback();
  ~InCallback();
  InCallback(const InCallback&) = delete;
  InCallback& operator=(const InCallback&) = delete;

 private:
  bool was_in_one_;
};

/// Makes an object that is not thread-safe fit to stand behind a handle.
template <class Value>
class Locked {
 public:
  explicit Locked(Value value) : value_(std::move(value)) {}

  Value copy() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

  /// Changes nothing if `change` throws. What is replaced goes after the lock is released.
  template <class Change>
  void change(const Change& change) {
    std::optional<Value> changed;
    const std::lock_guard lock(mutex_);
    change(changed.emplace(value_));
    std::swap(value_, *changed);
  }

 private:
  mutable std::mutex mutex_;
  Value value_;
};

}  // namespace chunkrun::c
