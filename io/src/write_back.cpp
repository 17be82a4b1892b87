#include "write_back.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/units.hpp>
#include <cstdio>
#include <memory>

namespace chunkrun {
namespace {

constexpr std::int64_t batch_bytes = 8 * mebibyte;

}  // namespace

void WriteBack::count_written(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if ((unsent_bytes_ += bytes) < batch_bytes) return;
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
  is_due_.notify_one();
}

void WriteBack::work(const std::stop_token& stop) {
  const auto close_file = [](std::FILE* opened) { std::fclose(opened); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(file_.c_str(), "re"));
  std::int64_t sent = 0;
  std::unique_lock lock(mutex_);
  while (file && is_due_.wait(lock, stop, [&] { return unsent_bytes_ >= batch_bytes; })) {
    unsent_bytes_ = 0;
    lock.unlock();
    // The last pages are left alone, since the writer would have to wait for them.
    const std::int64_t end = round_down(lseek(fileno(file.get()), 0, SEEK_END), mebibyte);
    if (end > sent) sync_file_range(fileno(file.get()), sent, end - sent, SYNC_FILE_RANGE_WRITE);
    sent = end;
    lock.lock();
  }
}

}  // namespace chunkrun
