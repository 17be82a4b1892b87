#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>

namespace chunkrun {

/// Told of anything that the user should know but that stops nothing.
using Warn = std::function<void(const std::string&)>;

/// Passes each distinct message on once, from any thread. `warn` may be null, and the result is
/// not.
inline Warn once_each(Warn warn) {
  struct Told {
    std::mutex mutex;
    std::set<std::string> messages;
  };
  return [warn = std::move(warn), told = std::make_shared<Told>()](const std::string& message) {
    std::unique_lock lock(told->mutex);
    const bool is_new = told->messages.insert(message).second;
    lock.unlock();
    if (is_new && warn) warn(message);
  };
}

}  // namespace chunkrun
