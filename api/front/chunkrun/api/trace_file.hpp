#pragma once

#include <cerrno>
#include <chunkrun/io/atomic_file.hpp>
#include <chunkrun/paging/manager_options.hpp>
#include <fstream>
#include <map>
#include <mutex>

namespace chunkrun {

/// A manager's spans in the Trace Event format, which Perfetto opens. Thread-safe.
class TraceFile {
 public:
  /// Throws UsageError if the file could not be written.
  TraceFile(const std::filesystem::path& file, IfExists if_exists);

  /// Whether the file is a trace that a run wrote.
  static bool is_trace(const std::filesystem::path& file);

  /// Has a manager with those options add its spans to `trace`, and still report them as before.
  static void follow(std::shared_ptr<TraceFile> trace, ManagerOptions& options);

  const std::filesystem::path& target() const { return file_.target(); }
  void add(const Span& span);
  /// Throws IoError.
  void commit();
  /// Removes the draft now, for a process that is about to end without destructors.
  void discard() const;

 private:
  AtomicFile file_;
  std::ofstream stream_;
  /// Why the stream failed, if it has. It is set here in case the stream could not be opened.
  int error_ = errno;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::map<std::string, std::size_t, std::less<>> track_numbers_;
};

}  // namespace chunkrun
