#pragma once

#include "store.hpp"

namespace chunkrun {

/// Carries out a plan: for each epoch and window it gathers tiles, runs the steps, and scatters the
/// core into new tile versions. It only submits tasks, and stays a few windows ahead of the device.
class Sweep {
 public:
  /// The plan's memory must be reserved. The arguments must outlive the store's next barrier.
  Sweep(Store& store, const Workload& workload, const Plan& plan, WindowKernel& kernel,
        const std::vector<GridState*>& grids, const RunOptions& options);

  void run();

 private:
  struct Field {
    GridState* grid;
    FieldAccess access;
    const Memory* before;
    const Memory* after;
    std::vector<TileRef> next_tiles;
  };

  // Copies between tiles and windows that will be submitted as one task.
  struct Batch {
    std::vector<TileCache::Pin> pins;
    std::vector<PieceCopy> copies;
    Tickets after;
    std::vector<TileRef*> last_read;
  };

  // A point in the run, and the ticket that tells when the device has reached it.
  struct Milestone {
    Ticket ticket;
    double share_done;
  };

  enum class Direction { gather, scatter };

  void run_epoch(const Epoch& epoch);
  void read_ahead(const Window& window);
  void gather(const Window& window);
  void gather_tile(Field& field, std::span<const Piece> pieces, Batch& batch);
  void advance(const Epoch& epoch, const Window& window);
  void scatter(const Window& window);
  const Block& pin_in_batch(const std::function<std::optional<TileCache::Pin>()>& try_to_pin,
                            Batch& batch, Direction direction);
  void submit(Batch& batch, Direction direction);
  void follow_device(std::size_t most);

  Store& store_;
  DeviceTier& device_;
  const Workload& workload_;
  const Plan& plan_;
  WindowKernel& kernel_;
  const RunOptions& options_;
  std::int64_t cell_bytes_;
  std::vector<Field> fields_;
  /// For each tile, how many of this epoch's windows have yet to read it.
  std::vector<std::int32_t> readers_left_;
  std::size_t tiles_read_ahead_ = 0;
  std::deque<Milestone> milestones_;
  std::deque<Ticket> visits_;
  double updates_submitted_ = 0;
};

}  // namespace chunkrun
