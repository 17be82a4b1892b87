#pragma once

#include <chunkrun/core/device.hpp>
#include <chunkrun/core/planner.hpp>
#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/core/tile_operator.hpp>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace chunkrun {

/// How tiles travel between host memory and a device.
enum class Transfer {
  automatic,  ///< `shared` for a CPU. Otherwise `pinned`, unless `staged` measures much faster.
  shared,     ///< The device works on the host's copy, and nothing is copied. CPUs only.
  pinned,     ///< Straight from and to the host's tiles, which are pinned.
  staged,     ///< Through a small ring of buffers that the driver has pinned.
};

std::string_view name_of(Transfer transfer);

struct ManagerOptions {
  /// By default the first GPU, else the CPU.
  std::optional<DeviceInfo> device;
  /// A context to use in place of a new one on `device`. Managers that share one share its
  /// programs.
  std::shared_ptr<Context> context;
  /// The budget in bytes for windows and cached tiles. By default default_device_budget().
  std::optional<std::int64_t> device_memory;
  /// The shape of every grid's tiles. By default default_tile().
  std::optional<Shape> tile;
  Transfer transfer = Transfer::automatic;
  /// Told of anything that the user should know but that stops nothing. May be called on any
  /// thread.
  std::function<void(const std::string&)> on_warning;
};

/// Callbacks are made on the manager's thread, and must not wait for the manager.
struct RunOptions {
  std::int64_t steps = 1;
  /// The steps that a window advances on each visit. By default the planner chooses.
  std::optional<std::int64_t> epoch;
  /// Called with the plan and the kernel's name, once the run can no longer be refused.
  std::function<void(const Plan&, const std::string&)> on_start;
  /// Called with the share of the run that is done, from 0 to 1.
  std::function<void(double)> on_progress;
  /// A request to stop fails the run with Cancelled.
  std::stop_token stop;
};

struct RunSummary {
  Plan plan;
  std::string kernel;
  /// From the first transfer to the last launch. Compiling and reserving memory come before that.
  double seconds = 0;
};

/// Totals since the manager was made. They depend on the calls made, and never on timing.
struct DeviceStatistics {
  std::string name;
  Transfer transfer = Transfer::automatic;
  std::int64_t budget_bytes = 0;
  std::int64_t peak_bytes = 0;
  /// With Transfer::shared, these two count tiles that changed hands without being copied.
  std::int64_t bytes_up = 0;
  std::int64_t bytes_down = 0;
  std::int64_t cache_hits = 0;
  std::int64_t cache_misses = 0;
  std::int64_t evictions = 0;
  std::int64_t launches = 0;        ///< Of operators' kernels.
  std::int64_t cells_computed = 0;  ///< Windows' margins included.
};

struct Statistics {
  std::int64_t host_peak_bytes = 0;
  std::int64_t bytes_read = 0;     ///< From sources, once decoded.
  std::int64_t bytes_written = 0;  ///< To sinks, before encoding.
  std::vector<DeviceStatistics> devices;
};

struct GridState;

/// A handle to a grid in a manager. Copies name the same grid, whose tiles go with the last one.
class Grid {
 public:
  Shape shape() const;
  ElementType type() const;

 private:
  friend class ChunkManager;
  explicit Grid(std::shared_ptr<GridState> state) : state_(std::move(state)) {}

  std::shared_ptr<GridState> state_;
};

/// Stores grids as tiles, and pages them through a device within a memory budget.
///
/// Thread-safe. Calls that return a future are queued, and take effect in the order made. A
/// UsageError leaves everything as it was. After any other exception the grids' contents are lost,
/// and every later call fails with it too. The destructor waits for the queued calls.
class ChunkManager {
 public:
  explicit ChunkManager(ManagerOptions options = {});
  ~ChunkManager();
  ChunkManager(const ChunkManager&) = delete;
  ChunkManager& operator=(const ChunkManager&) = delete;

  const DeviceInfo& device() const;

  /// A grid of zeros, which takes no memory for cells until it is written.
  Grid create(Shape shape, ElementType type);

  /// A grid whose tiles are read from `source` when they are first needed.
  Grid attach(std::shared_ptr<TileSource> source);

  /// Advances `fields`, which are distinct grids of one shape in the order of the footprint.
  std::future<RunSummary> run(std::shared_ptr<const TileOperator> rule,
                              const std::vector<Grid>& fields, RunOptions options = {});

  /// Streams the grid into `sink`. A request to stop fails it with Cancelled.
  std::future<void> write(const Grid& grid, std::shared_ptr<TileSink> sink,
                          std::stop_token stop = {});

  /// Brings every tile into host memory, and takes it off the device.
  std::future<void> move_to_host(const Grid& grid);

  /// Brings as many tiles onto the device as fit without evicting any.
  std::future<void> prefetch(const Grid& grid);

  std::future<Statistics> statistics();

 private:
  class Engine;
  Grid make_grid(Shape shape, ElementType type, std::shared_ptr<TileSource> source);

  std::shared_ptr<Engine> engine_;
};

}  // namespace chunkrun
