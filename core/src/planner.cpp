#include <fmt/core.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/planner.hpp>
#include <chunkrun/core/units.hpp>
#include <limits>

namespace chunkrun {
namespace {

// Kernels address a cell within a window by a 32-bit row and column.
constexpr std::int64_t max_window_side = std::int64_t{1} << 30;
constexpr std::int64_t impossible = std::numeric_limits<std::int64_t>::max();
// About as many tiles as one launch copies. A smaller cache multiplies the launches.
constexpr std::int64_t batch_slots = 24;

constexpr double real(std::int64_t count) {
  return static_cast<double>(count);
}

// One axis of the grid, cut into `windows` runs of tiles that are as even as can be.
struct Cut {
  std::int64_t length;
  std::int64_t tile;
  std::int64_t margin;
  bool wraps;
  std::int64_t windows;

  std::int64_t tiles() const { return ceil_div(length, tile); }
  std::int64_t start(std::int64_t window) const {
    return std::min(length, window * tiles() / windows * tile);
  }
  std::int64_t most_core_tiles() const { return ceil_div(tiles(), windows); }
  std::int64_t most_margins() const { return wraps ? 2 : std::min<std::int64_t>(2, windows - 1); }
  std::int64_t most_tiles_read() const {
    return std::min(tiles(), most_core_tiles() + most_margins() * ceil_div(margin, tile));
  }
  std::int64_t longest_extent() const {
    const std::int64_t extent =
        std::min(length, most_core_tiles() * tile) + most_margins() * margin;
    return wraps ? extent : std::min(length, extent);
  }
  // The sum of all windows' extents when their margins are `width` cells wide.
  double total_extent(double width) const {
    const double total = real(length) + 2 * width * real(wraps ? windows : windows - 1);
    return wraps ? total : std::min(total, real(length) * real(windows));
  }
  double total_pieces() const {
    return total_extent(real(round_up(margin, tile))) / real(length) * real(tiles());
  }
};

std::pair<Cut, Cut> cuts(const Workload& work, std::int64_t epoch, Shape window_counts) {
  const Shape grid = work.tiling.grid();
  const Shape tile = work.tiling.tile();
  const Shape margin = work.footprint.reach * epoch;
  return {{grid.rows, tile.rows, margin.rows, work.footprint.wraps_rows, window_counts.rows},
          {grid.cols, tile.cols, margin.cols, work.footprint.wraps_cols, window_counts.cols}};
}

// Rows that are a multiple of a page apart would compete for the same cache sets.
std::int64_t pitch_for(std::int64_t cols) {
  const std::int64_t pitch = round_up(cols, pitch_multiple);
  return pitch % 1024 == 0 ? pitch + pitch_multiple : pitch;
}

// One way to run a workload, with what it would need and take.
class Candidate {
 public:
  Candidate(const Workload& work, const Machine& machine, std::int64_t epoch, Shape window_counts)
      : work_(work), machine_(machine), epoch_(epoch) {
    std::tie(down_, across_) = cuts(work, epoch, window_counts);
    for (const FieldAccess& field : work.footprint.fields) {
      read_fields_ += field.read ? 1 : 0;
      written_fields_ += field.written ? 1 : 0;
    }
  }

  // Transfers overlap compute if the cache holds one window's results and the next one's inputs.
  std::int64_t slots_for_overlap() const {
    return read_fields_ * down_.most_tiles_read() * across_.most_tiles_read() +
           written_fields_ * down_.most_core_tiles() * across_.most_core_tiles();
  }

  // The budget needed with a cache of `most_slots`, or fewer if it could not use them all.
  std::int64_t bytes_needed(std::int64_t most_slots) const {
    if (buffer_bytes() == impossible) return impossible;
    return bytes_outside_cache() + std::min(most_slots, slots_for_overlap()) * slot();
  }

  double estimated_seconds() const {
    const std::int64_t whole_epochs = work_.steps / epoch_;
    const std::int64_t last_steps = work_.steps % epoch_;
    const double windows = real(down_.windows * across_.windows);
    // The first window's upload and the last one's download overlap nothing. Grids that fit stay
    // on the device from one run to the next, so their one trip is left out.
    const double exposed = is_resident() ? 0 : 2 * link_seconds() / windows;
    return exposed + real(whole_epochs) * epoch_seconds(epoch_) +
           (last_steps > 0 ? epoch_seconds(last_steps) : 0);
  }

  Plan plan() const {
    return {.grid = work_.tiling.grid(),
            .tile = work_.tiling.tile(),
            .window = window(),
            .window_counts = {down_.windows, across_.windows},
            .epoch = epoch_,
            .fused = std::min(epoch_, machine_.kernel.fused_steps),
            .pitch = pitch_for(window().cols),
            .buffer_bytes = buffer_bytes(),
            .buffer_count = buffer_count()};
  }

 private:
  Shape window() const { return {down_.longest_extent(), across_.longest_extent()}; }
  std::int64_t cell_bytes() const { return size_of(work_.footprint.type); }
  std::int64_t slot() const { return slot_bytes(work_.tiling, work_.footprint.type); }
  std::int64_t buffer_count() const { return std::ssize(work_.footprint.fields) + written_fields_; }
  std::int64_t bytes_outside_cache() const {
    return machine_.reserved_bytes + buffer_count() * buffer_bytes();
  }
  std::int64_t cache_slots() const { return (machine_.budget - bytes_outside_cache()) / slot(); }

  std::int64_t buffer_bytes() const {
    const Shape shape = window();
    if (std::max(shape.rows, shape.cols) > max_window_side) return impossible;
    const std::int64_t cells = shape.rows * pitch_for(shape.cols);
    return cells > machine_.max_buffer_bytes / cell_bytes() ? impossible : cells * cell_bytes();
  }

  bool is_one_window() const { return down_.windows * across_.windows == 1; }

  // Whether the cache holds every tile, and the new versions made while old ones are still needed.
  bool is_resident() const {
    const std::int64_t all_tiles =
        std::ssize(work_.footprint.fields) * down_.tiles() * across_.tiles();
    return cache_slots() >= all_tiles + (is_one_window() ? 0 : slots_for_overlap());
  }

  double pieces_read() const {
    return real(read_fields_) * down_.total_pieces() * across_.total_pieces();
  }
  double tiles_written() const {
    return real(written_fields_) * real(down_.tiles() * across_.tiles());
  }

  double link_seconds() const {
    if (machine_.shares_host_memory) return 0;
    const double most_tiles = real(read_fields_ * down_.windows * across_.windows) *
                              real(down_.most_tiles_read() * across_.most_tiles_read());
    return std::max(std::min(pieces_read(), most_tiles), tiles_written()) *
           (real(slot()) / machine_.link_bytes_per_second + machine_.command_seconds);
  }

  double compute_seconds(std::int64_t steps) const {
    const Shape margin = work_.footprint.reach * steps;
    const auto cells_with = [&](double share) {
      return down_.total_extent(real(margin.rows) * share) *
             across_.total_extent(real(margin.cols) * share);
    };
    const std::int64_t launches = ceil_div(steps, machine_.kernel.fused_steps);
    // Margins shrink to nothing, so they average half their width.
    const double updates = cells_with(0.5) * real(launches * machine_.kernel.fused_steps);
    const double cells_copied =
        real(read_fields_) * cells_with(1) + real(written_fields_) * cells_with(0);
    const double commands =
        real(down_.windows * across_.windows) * real(launches + 2) +
        (pieces_read() + tiles_written()) / real(std::min(batch_slots, cache_slots()));
    return updates / machine_.kernel.updates_per_second +
           cells_copied * real(cell_bytes()) / machine_.copy_bytes_per_second +
           commands * machine_.command_seconds;
  }

  double epoch_seconds(std::int64_t steps) const {
    const double compute = compute_seconds(steps);
    if (is_resident() || (is_one_window() && epoch_ == work_.steps)) return compute;
    if (cache_slots() < slots_for_overlap()) return compute + 2 * link_seconds();
    // The link's rate is only a guess, so a plan that barely hides it is marked down.
    return std::max(compute, link_seconds()) + 0.05 * std::min(compute, link_seconds());
  }

  const Workload& work_;
  const Machine& machine_;
  std::int64_t epoch_;
  Cut down_{};
  Cut across_{};
  std::int64_t read_fields_ = 0;
  std::int64_t written_fields_ = 0;
};

// Lengths a little apart from 1 to all the steps, in whole launches and sharing the steps evenly.
std::vector<std::int64_t> epochs_to_try(const Workload& work, std::int64_t fused) {
  if (work.epoch) return {std::min(*work.epoch, work.steps)};
  std::vector<std::int64_t> epochs{work.steps};
  for (std::int64_t length = work.steps - 1; length >= 1; length -= length / 8 + 1) {
    const std::int64_t even = ceil_div(work.steps, ceil_div(work.steps, length));
    const std::int64_t epoch = even < fused ? even : round_up(even, fused);
    if (epoch < epochs.back()) epochs.push_back(epoch);
  }
  return epochs;
}

// The next count of windows that makes the widest of them narrower, or one past `tiles`.
std::int64_t next_window_count(std::int64_t count, std::int64_t tiles) {
  const std::int64_t widest = ceil_div(tiles, count);
  return widest == 1 ? tiles + 1 : std::max(ceil_div(tiles, widest - 1), count + count / 16);
}

// The fewest rows of windows that fit the budget beside a cache of `slots`, if any number does.
std::optional<std::int64_t> fewest_window_rows(const Workload& work, const Machine& machine,
                                               std::int64_t epoch, std::int64_t window_cols,
                                               std::int64_t slots) {
  const auto fits = [&](std::int64_t rows) {
    return Candidate(work, machine, epoch, {rows, window_cols}).bytes_needed(slots) <=
           machine.budget;
  };
  std::int64_t too_few = 0;
  std::int64_t enough = work.tiling.counts().rows;
  if (!fits(enough)) return std::nullopt;
  while (enough - too_few > 1) {
    const std::int64_t middle = (too_few + enough) / 2;
    (fits(middle) ? enough : too_few) = middle;
  }
  return enough;
}

// The budget for the smallest window, which has one tile as its core, and a cache of one tile.
std::int64_t least_bytes(const Workload& work, const Machine& machine) {
  const std::int64_t epoch = std::min(work.epoch.value_or(1), work.steps);
  return Candidate(work, machine, epoch, work.tiling.counts()).bytes_needed(1);
}

const Workload& neediest(const std::vector<Workload>& works, const Machine& machine) {
  return *std::max_element(works.begin(), works.end(), [&](const Workload& a, const Workload& b) {
    return least_bytes(a, machine) < least_bytes(b, machine);
  });
}

[[noreturn]] void refuse_budget(std::vector<Workload> works, const Machine& machine) {
  std::int64_t needed = machine.budget;
  // A larger budget brings larger tiles, which may need more again.
  while (needed != impossible && least_bytes(neediest(works, machine), machine) > needed) {
    needed = least_bytes(neediest(works, machine), machine);
    for (Workload& work : works) {
      if (!work.tile_follows_budget || needed == impossible) continue;
      work.tiling = Tiling(work.tiling.grid(), default_tile(work.tiling.grid(), needed));
    }
  }
  const Workload& work = neediest(works, machine);
  const Shape margin = work.footprint.reach * std::min(work.epoch.value_or(1), work.steps);
  const std::string window = fmt::format("one window (a {} tile with a margin of {})",
                                         format_shape(work.tiling.tile()), format_shape(margin));
  const bool overridden = work.epoch || !work.tile_follows_budget;
  const char* advice = overridden ? " A smaller tile or a shorter epoch needs less." : "";
  if (needed == impossible) {
    throw UsageError(fmt::format("{} is larger than the device's largest buffer, {}.{}", window,
                                 format_size(machine.max_buffer_bytes), advice));
  }
  throw BudgetError(fmt::format("the device memory budget is too small for {}. The smallest budget "
                                "that works is {} bytes ({}).{}",
                                window, needed, format_size(needed), advice),
                    needed);
}

}  // namespace

std::int64_t slot_bytes(const Tiling& tiling, ElementType type) {
  constexpr std::int64_t cache_line = 64;
  return round_up(tiling.tile().cells() * size_of(type), cache_line);
}

bool fits_budget(const Workload& workload, const Machine& machine) {
  return least_bytes(workload, machine) <= machine.budget;
}

void require_budget(const std::vector<Workload>& workloads, const Machine& machine) {
  if (!fits_budget(neediest(workloads, machine), machine)) refuse_budget(workloads, machine);
}

Plan make_plan(const Workload& workload, const Machine& machine) {
  require_budget({workload}, machine);
  Plan best;
  double best_seconds = std::numeric_limits<double>::infinity();
  const std::int64_t tile_cols = workload.tiling.counts().cols;
  std::vector<std::int64_t> window_cols;
  for (std::int64_t cols = 1; cols < tile_cols; cols = next_window_count(cols, tile_cols)) {
    window_cols.push_back(cols);
  }
  window_cols.push_back(tile_cols);

  for (const std::int64_t epoch : epochs_to_try(workload, machine.kernel.fused_steps)) {
    for (const std::int64_t cols : window_cols) {
      for (const std::int64_t slots : {impossible, batch_slots, std::int64_t{1}}) {
        const auto rows = fewest_window_rows(workload, machine, epoch, cols, slots);
        if (!rows) continue;
        const Candidate candidate(workload, machine, epoch, {*rows, cols});
        if (const double seconds = candidate.estimated_seconds(); seconds < best_seconds) {
          best = candidate.plan();
          best_seconds = seconds;
        }
      }
    }
  }
  return best;
}

std::int64_t epoch_count(const Workload& workload, const Plan& plan) {
  return ceil_div(workload.steps, plan.epoch);
}

Epoch plan_epoch(const Workload& workload, const Plan& plan, std::int64_t index) {
  Epoch epoch{.first_step = index * plan.epoch};
  epoch.steps = std::min(plan.epoch, workload.steps - epoch.first_step);
  const auto [down, across] = cuts(workload, epoch.steps, plan.window_counts);
  const Box limit = Box::of(workload.tiling.grid())
                        .grown({down.wraps ? down.margin : 0, across.wraps ? across.margin : 0});
  for (std::int64_t row = 0; row < down.windows; ++row) {
    for (std::int64_t i = 0; i < across.windows; ++i) {
      // Rows alternate in direction, so that each window adjoins the one before it.
      const std::int64_t col = row % 2 == 0 ? i : across.windows - 1 - i;
      const Box core{down.start(row), across.start(col), down.start(row + 1),
                     across.start(col + 1)};
      epoch.windows.push_back({core, core.grown({down.margin, across.margin}).clipped(limit)});
    }
  }
  if (index % 2 == 1) std::reverse(epoch.windows.begin(), epoch.windows.end());
  return epoch;
}

}  // namespace chunkrun
