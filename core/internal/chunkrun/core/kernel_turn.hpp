#pragma once

#include <chunkrun/core/opencl.hpp>

namespace chunkrun::cl {

/// Before version 7, PoCL may abort if two queues run one kernel at once on grids of different
/// sizes, because it then releases the wrong entry of its table of loaded code. So queues take
/// turns there, which costs little since they share one pool of threads. One queue may hold many
/// turns.
class KernelTurn {
 public:
  static bool is_needed_on(cl_command_queue queue);

  /// Waits until no other queue has a turn.
  explicit KernelTurn(cl_command_queue queue);
  ~KernelTurn();
  KernelTurn(const KernelTurn&) = delete;
  KernelTurn& operator=(const KernelTurn&) = delete;

  /// Makes the turn last until that command has completed.
  void keep_until(const Event& command);

 private:
  cl_command_queue queue_;
  bool is_kept_ = false;
};

}  // namespace chunkrun::cl
