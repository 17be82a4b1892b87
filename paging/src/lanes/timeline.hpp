#pragma once

#include <chunkrun/paging/manager_options.hpp>

namespace chunkrun {

/// Hands out named tracks that report to ManagerOptions::on_span.
class Timeline {
 public:
  using Clock = std::chrono::steady_clock;
  /// Ends now a span that began at the given time. It is null if no one listens.
  using Track = std::function<void(const char* label, Clock::time_point start)>;

  explicit Timeline(std::function<void(const Span&)> listener) : listener_(std::move(listener)) {}

  Track track(std::string name) const {
    if (!listener_) return nullptr;
    return
        [listener = listener_, name = std::move(name)](const char* label, Clock::time_point start) {
          listener({name, label, start, Clock::now()});
        };
  }

 private:
  std::function<void(const Span&)> listener_;
};

}  // namespace chunkrun
