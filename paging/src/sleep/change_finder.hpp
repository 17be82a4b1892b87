#pragma once

#include "stepping/run_guard.hpp"
#include "stepping/window_stepper.hpp"

namespace chunkrun {

/// Finds the cells that the last launch of each visit changed.
class ChangeFinder {
 public:
  explicit ChangeFinder(const RunSetup& setup)
      : setup_(setup), kernels_(setup.prepared.kernels.size()) {}

  /// Starts looking at the core of a window that has just been advanced.
  void examine(const WindowStepper& stepper, const Window& window);

  /// Waits for the windows examined since the last call. Returns, for each of their tiles that
  /// changed, its index and a box round its changes.
  std::vector<std::pair<std::size_t, Box>> collect(RunGuard& guard);

 private:
  struct Examined {
    std::vector<Piece> tiles;
    std::vector<std::uint64_t> words;
    Ticket read;
  };

  Shape block() const;
  cl_kernel kernel_for(DeviceTier& device);

  const RunSetup& setup_;
  std::vector<cl::Kernel> kernels_;
  std::deque<Examined> examined_;
};

}  // namespace chunkrun
