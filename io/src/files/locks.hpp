#pragma once

#include <chrono>
#include <chunkrun/core/descriptor.hpp>
#include <filesystem>
#include <stop_token>
#include <string>

/// Locks between processes, which the system drops when their holder ends in any way.
namespace chunkrun {

using Seconds = std::chrono::duration<double>;

enum class LockOutcome { taken, busy, unsupported };

/// Takes LOCK_SH or LOCK_EX on a file or folder, waiting up to `patience`. Throws Cancelled.
LockOutcome take_lock(const Descriptor& file, int kind, Seconds patience,
                      const std::stop_token& stop = {});

/// Those on this machine that hold a lock on the file, such as "process 12 (chunkrun)".
std::string holders_of(const Descriptor& file);

/// Makes its owner the only writer of something, by a file that lasts as long as it does.
class WriterLock {
 public:
  /// `guarded` is for messages. Throws UsageError, which names any other holder.
  WriterLock(std::filesystem::path file, const std::filesystem::path& guarded);
  ~WriterLock();
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;

 private:
  std::filesystem::path path_;
  Descriptor file_;
};

/// Whether `path` still names the open file.
bool still_names(const std::filesystem::path& path, const Descriptor& file);

}  // namespace chunkrun
