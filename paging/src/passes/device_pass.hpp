#pragma once

#include <chunkrun/core/tile_pass.hpp>

#include "store/store.hpp"
#include "tiers/word_buffer.hpp"

namespace chunkrun {

/// Tiles that follow one another in the table, from `first` to before `end`.
struct TileRun {
  std::size_t first = 0;
  std::size_t end = 0;
};

/// One pass of a kernel over some grids' tiles. They go to a device that has them, or to the next
/// in turn. It must outlive its tasks.
class DevicePass {
 public:
  struct Request {
    /// The type in which the kernel takes the cells.
    ElementType type = ElementType::float32;
    std::int64_t word_count = 0;
    /// Whether it may be given many tiles' cells as one. They are then copied side by side.
    bool takes_runs = false;
    /// Whether it changes the first grid, which then gets new tiles.
    bool updates = false;
    std::function<TileKernel(Context&)> compile;
  };

  /// Compiles, and reserves memory. Throws BudgetError.
  DevicePass(Store& store, const std::vector<GridState*>& grids, const Request& request);

  /// The most tiles in a run.
  std::size_t longest_run() const { return longest_run_; }
  /// Whether a tile may join the run that starts at `first`, as far as devices go.
  bool stays_on_device(std::size_t first, std::size_t index);

  /// Starts the kernel on a run. `words` receives any result.
  Ticket launch(TileRun run, std::span<std::uint64_t> words = {});

 private:
  DeviceTier* holder_of(std::size_t index);
  void reserve_slots();
  Ticket launch_in_place(DeviceTier& device, std::size_t index, std::span<std::uint64_t> words);
  Ticket launch_on_copies(DeviceTier& device, TileRun run, std::span<std::uint64_t> words);
  Ticket submit(DeviceTier& device, Tickets after, std::vector<Place> places, std::int64_t cells,
                std::span<std::uint64_t> words);

  Store& store_;
  const std::vector<GridState*>& grids_;
  ElementType type_;
  bool updates_;
  std::int64_t slot_;
  std::size_t longest_run_ = 1;
  std::size_t launches_ = 0;
  std::vector<TileKernel> kernels_;
  /// For each device.
  std::deque<WordBuffer> results_;
  std::deque<WordBuffer> copies_;
};

}  // namespace chunkrun
