#pragma once

#include <chunkrun/paging/chunk_manager.hpp>
#include <mutex>
#include <optional>

#include "reporting/progress.hpp"

namespace chunkrun::tool {

/// Tells the user about a run on stderr: always its devices, and unless quiet its plan and
/// progress. It says nothing until the run starts, so that a refusal stands alone.
class Narrator {
 public:
  /// Sets the callbacks in `options`, which must not be used after the narrator has gone.
  Narrator(std::vector<DeviceInfo> devices, RunOptions& options, bool quiet,
           bool has_stop_test = false);

  /// To be called before the run starts, if earlier jobs did that share of it.
  void resume_at(double share_done) { share_at_start_ = share_done; }

  /// Any thread may call these. The progress bar makes way.
  void say(const std::string& line);
  void warn(const std::string& message);

  /// Clears the progress bar. Names the device if no step was run.
  void finish();

 private:
  void name_device();

  std::vector<DeviceInfo> devices_;
  double share_at_start_ = 0;
  bool has_named_device_ = false;
  std::mutex mutex_;
  std::optional<Progress> progress_;
};

}  // namespace chunkrun::tool
