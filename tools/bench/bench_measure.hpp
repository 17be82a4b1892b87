#pragma once

#include <chunkrun/chunkrun.hpp>

namespace chunkrun::tool {

/// One way of running a stencil on random grids.
struct Trial {
  Stencil stencil;
  StencilOptions options;
  GridSize size;
  ManagerOptions manager;
  RunOptions run;
  std::int64_t repeats = 1;
  /// Whether the clock runs from grids in host memory to results in host memory. Otherwise it runs
  /// from grids on the device to results on the device.
  bool from_host = false;
};

/// By the row and column at which each block starts, since blocks arrive in any order.
using Checksums = std::map<std::pair<std::int64_t, std::int64_t>, std::uint64_t>;

struct Measurement {
  /// Useful updates only, in the median run.
  double updates_per_second = 0;
  RunSummary summary;
  /// The traffic and the cache figures are those of the first device in one timed run.
  DeviceStatistics device;
  /// To the scratch file, in that run.
  std::int64_t bytes_spilled = 0;
  /// For each assigned field, after the last run.
  std::map<std::string, Checksums> checksums;
};

/// Every timed run starts from the same random values, after a short run to warm up.
Measurement measure(const Trial& trial);

/// Bytes a second at which a random grid in host memory is reduced under the trial's budget.
struct ReductionRates {
  double maximum = 0;
  double nrm2 = 0;
  double summary = 0;
};

ReductionRates measure_reductions(const Trial& trial);

}  // namespace chunkrun::tool
