#pragma once

#include <chunkrun/core/geometry.hpp>
#include <vector>

/// How a run is scheduled. None of it can change a result.
namespace chunkrun {

inline constexpr std::int64_t max_steps = 1'000'000'000'000;

/// One device's share of the grid, which it keeps from epoch to epoch.
struct Band {
  Box tiles;            ///< In tiles. Empty if there are too few to go round.
  Shape window;         ///< The largest window, margins included.
  Shape window_counts;  ///< How many windows there are down and across.
  std::int64_t pitch = 0;
  std::int64_t buffer_bytes = 0;  ///< Of one window buffer.
  bool is_resident = true;        ///< Whether its tiles all stay in the device's cache.
  /// If its windows are skewed, the most steps in one launch. Otherwise 0.
  std::int64_t skewed_steps = 0;
};

struct Plan {
  Shape grid;
  Shape tile;
  Shape window;  ///< The largest on any device.
  std::int64_t window_count = 0;
  std::int64_t epoch = 0;
  std::int64_t fused = 0;         ///< The most on any device.
  std::int64_t buffer_count = 0;  ///< One for each field, and a second for each written field.
  std::vector<Band> bands;        ///< One for each device.
  /// In a volume, the shapes above are of planes x rows, and this is its columns.
  std::int64_t depth = 1;
};

/// What a plan should take, if the run goes to its last step and no tile sleeps.
struct Forecast {
  std::int64_t epochs = 0;
  double cells_computed = 0;
  /// Cache hits make these less.
  double bytes_up = 0;
  double bytes_down = 0;
  std::int64_t scratch_bytes = 0;
  /// What this rank receives from the others between epochs.
  double halo_bytes = 0;
  /// How often totals make each step sweep the grid. It is 0 if there are none, or if one window
  /// holds the grid.
  std::int64_t tally_sweeps = 0;
};

}  // namespace chunkrun
