#pragma once

#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <thread>

namespace chunkrun {

/// Sends a growing file to its disk while it is still written, so that the last sync is short.
/// That can block, so it has a thread, which a small file never starts. The sync reports errors.
class WriteBack {
 public:
  explicit WriteBack(std::filesystem::path file) : file_(std::move(file)) {}

  void count_written(std::int64_t bytes);

 private:
  void work(const std::stop_token& stop);

  std::filesystem::path file_;
  std::mutex mutex_;
  std::condition_variable_any is_due_;
  std::int64_t unsent_bytes_ = 0;
  std::jthread thread_;
};

}  // namespace chunkrun
