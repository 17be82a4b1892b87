#include "files/write_back.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/units.hpp>

namespace chunkrun {
namespace {

constexpr std::int64_t batch_bytes = 8 * mebibyte;

}  // namespace

void WriteBack::count_written(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if ((unsent_bytes_ += bytes) < batch_bytes) return;
  if (!thread_.joinable())
    thread_ = start_thread([this](const std::stop_token& stop) { work(stop); });
  is_due_.notify_one();
}

void WriteBack::work(const std::stop_token& stop) {
  const Descriptor file(open(file_.c_str(), O_RDONLY | O_CLOEXEC));
  std::int64_t sent = 0;
  std::unique_lock lock(mutex_);
  while (file.get() >= 0 &&
         is_due_.wait(lock, stop, [&] { return unsent_bytes_ >= batch_bytes; })) {
    unsent_bytes_ = 0;
    lock.unlock();
    // The last pages are left alone, since the writer would have to wait for them.
    const std::int64_t end = round_down(lseek(file.get(), 0, SEEK_END), mebibyte);
    if (end > sent) sync_file_range(file.get(), sent, end - sent, SYNC_FILE_RANGE_WRITE);
    sent = end;
    lock.lock();
  }
}

}  // namespace chunkrun
