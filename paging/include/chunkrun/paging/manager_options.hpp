#pragma once

#include <chrono>
#include <chunkrun/core/context.hpp>
#include <chunkrun/core/geometry.hpp>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

namespace chunkrun {

/// The processes that share a manager's grids, from mpi_ranks(). It serves one manager at a time.
class Ranks;

/// How tiles travel between host memory and a device.
enum class Transfer {
  automatic,  ///< `shared` for a CPU. Otherwise `pinned`, unless `staged` measures much faster.
  shared,     ///< The device works on the host's copy, and nothing is copied. CPUs only.
  pinned,     ///< Straight from and to the host's tiles, which are pinned.
  staged,     ///< Through a small ring of buffers that the driver has pinned.
};

std::string_view name_of(Transfer transfer);

/// A stretch of work on one of a manager's threads or queues.
struct Span {
  std::string_view track;
  std::string_view label;
  /// A queue's times are as the host saw them, to about a tenth of the span.
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
};

struct ManagerOptions {
  /// By default every GPU, else the CPU. One that is listed twice serves as two.
  std::vector<DeviceInfo> devices;
  /// Contexts to use in place of new ones on `devices`. Managers that share one share its programs.
  std::vector<std::shared_ptr<Context>> contexts;
  /// Each device's budget in bytes. By default default_device_budget(), which logical devices on
  /// the same hardware divide.
  std::optional<std::int64_t> device_memory;
  /// The budget in bytes for tiles on the host. By default default_host_budget().
  std::optional<std::int64_t> host_memory;
  /// Where tiles spill. By default $TMPDIR, or else /var/tmp.
  std::optional<std::filesystem::path> scratch;
  /// Where compiled programs, tuned shapes and measured rates are kept. By default nowhere.
  DiskCache cache;
  /// A run that should take at least this long measures its kernel and its link, and one of 40
  /// times as long tries other shapes of kernel too. Shorter runs are planned from estimates alone.
  double seconds_worth_measuring = 0.25;
  /// Launches run as two halves on two queues, if their kernel allows it and a half should take
  /// longer than this. Shorter ones would wait for the host.
  double seconds_worth_overlapping = 50e-6;
  /// The shape of every grid's tiles. By default default_tile().
  std::optional<Shape> tile;
  Transfer transfer = Transfer::automatic;
  /// Told of anything that the user should know but that stops nothing. Any thread may call it.
  std::function<void(const std::string&)> on_warning;
  /// Told of each task as it ends. Any thread may call it, and it must not throw.
  std::function<void(const Span&)> on_span;
  /// Spreads the grids over several processes, which all make the same calls. See docs/mpi.md.
  std::shared_ptr<Ranks> ranks;
  /// For the contexts that the manager makes itself.
  OnCompiling on_compiling;
};

/// Counts since the manager was made. They follow from the calls made and the plans, and never from
/// the timing of transfers.
struct DeviceStatistics {
  std::string name;
  Transfer transfer = Transfer::automatic;
  int rank = 0;
  std::int64_t budget_bytes = 0;
  std::int64_t peak_bytes = 0;
  /// With Transfer::shared, these two count tiles that changed hands without being copied.
  std::int64_t bytes_up = 0;
  std::int64_t bytes_down = 0;
  std::int64_t cache_hits = 0;
  std::int64_t cache_misses = 0;
  std::int64_t evictions = 0;
  std::int64_t launches = 0;        ///< Of operators, reductions and updates.
  std::int64_t cells_computed = 0;  ///< By operators, windows' margins included.
};

/// With several ranks, a manager gives the sums over all of them, and every rank's devices.
struct Statistics {
  std::int64_t host_budget_bytes = 0;
  std::int64_t host_peak_bytes = 0;
  std::int64_t bytes_read = 0;     ///< From sources, once decoded.
  std::int64_t bytes_written = 0;  ///< To sinks, before encoding.
  std::int64_t bytes_spilled = 0;
  std::vector<DeviceStatistics> devices;
  int ranks = 1;
  /// Sent between ranks: edge tiles, and tiles on their way to a sink or a read.
  std::int64_t halo_bytes = 0;
  std::int64_t gathered_bytes = 0;
};

}  // namespace chunkrun
