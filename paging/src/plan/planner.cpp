#include "plan/planner.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/grid_size.hpp>
#include <chunkrun/core/quantities.hpp>
#include <cmath>

#include "plan/as_real.hpp"
#include "plan/band_estimate.hpp"

namespace chunkrun {
namespace {

// Their totals take device memory, and a test that passes early wastes the rest of its epoch.
constexpr std::int64_t most_planned_checks = 64;

std::int64_t longest_planned(const Workload& work) {
  return std::min(work.longest_visit(),
                  work.check_every.value_or(work.steps) * most_planned_checks);
}

// Lengths a little apart from 1 to all the steps. They share the steps evenly, and end on a stop
// test or a whole launch.
std::vector<std::int64_t> epochs_to_try(const Workload& work, std::int64_t fused) {
  const std::int64_t steps = std::min(work.steps, work.snapshot_every.value_or(work.steps));
  if (work.epoch) return {work.longest_visit()};
  const std::int64_t check = work.check_every.value_or(steps);
  std::vector<std::int64_t> epochs{longest_planned(work)};
  for (std::int64_t length = epochs.back() - 1; length >= 1; length -= length / 8 + 1) {
    const std::int64_t even = ceil_div(steps, ceil_div(steps, length));
    const std::int64_t epoch = round_up(even, even >= check ? check : even >= fused ? fused : 1);
    if (epoch < epochs.back()) epochs.push_back(epoch);
  }
  return epochs;
}

// Whether it is a volume in which cuts between planes would leave far more margin than cuts
// between rows.
bool is_shallow(const Workload& work) {
  const Shape lines = work.tiling.cells_of(work.own_tiles()).shape();
  const Shape reach = work.footprint.reach;
  return work.footprint.is_for_volumes && reach.rows * lines.cols > 4 * reach.cols * lines.rows;
}

// Runs of tile rows in proportion to the devices' speeds, or of columns if there are too few rows.
std::vector<Box> share_out(const Workload& work, const std::vector<Machine>& machines) {
  const Box tiles = work.own_tiles();
  const Shape counts = tiles.shape();
  const bool by_rows = is_shallow(work)
                           ? counts.cols < std::min(std::ssize(machines), counts.rows)
                           : counts.rows >= std::min(std::ssize(machines), counts.cols);
  const std::int64_t length = by_rows ? counts.rows : counts.cols;
  double speed_left = 0;
  for (const Machine& machine : machines) speed_left += machine.kernel.updates_per_second;
  std::vector<Box> bands;
  std::int64_t start = 0;
  for (const Machine& machine : machines) {
    const std::int64_t left = length - start;
    const std::int64_t others = std::ssize(machines) - std::ssize(bands) - 1;
    const std::int64_t fair =
        std::llround(as_real(left) * machine.kernel.updates_per_second / speed_left);
    const std::int64_t end =
        start + (others == 0
                     ? left
                     : std::min(left, std::max<std::int64_t>(1, std::min(fair, left - others))));
    const Box band = by_rows ? Box{start, 0, end, counts.cols} : Box{0, start, counts.rows, end};
    bands.push_back(band.moved({tiles.top, tiles.left}));
    speed_left -= machine.kernel.updates_per_second;
    start = end;
  }
  return bands;
}

// The next count of windows that makes the widest of them narrower, or one past `tiles`.
std::int64_t next_window_count(std::int64_t count, std::int64_t tiles) {
  const std::int64_t widest = ceil_div(tiles, count);
  if (widest == 1) return tiles + 1;
  return std::min(tiles, std::max(ceil_div(tiles, widest - 1), count + count / 16));
}

struct TimedBand {
  Band band;
  double seconds = std::numeric_limits<double>::infinity();
};

TimedBand best_band(const Workload& work, const Machine& machine, const Box& tiles,
                    std::int64_t epoch, bool is_skewed) {
  if (tiles.empty()) return {.seconds = 0};
  TimedBand best;
  const auto estimate = [&](Shape counts) {
    return BandEstimate(work, machine, tiles, epoch, counts, is_skewed);
  };
  if (work.needs_one_window) {
    const BandEstimate whole = estimate({1, 1});
    return whole.bytes_needed(1) <= machine.budget ? TimedBand{whole.band(), whole.seconds()}
                                                   : best;
  }
  for (std::int64_t cols = 1; cols <= tiles.cols(); cols = next_window_count(cols, tiles.cols())) {
    for (const std::int64_t slots : {impossible, batch_slots, std::int64_t{1}}) {
      const auto fits = [&](std::int64_t rows) {
        return estimate({rows, cols}).bytes_needed(slots) <= machine.budget;
      };
      std::int64_t too_few = 0;
      std::int64_t enough = tiles.rows();
      if (!fits(enough)) continue;
      while (enough - too_few > 1) {
        const std::int64_t middle = (too_few + enough) / 2;
        (fits(middle) ? enough : too_few) = middle;
      }
      // With three rows of windows, the middle one has no other band beside it.
      for (const std::int64_t rows : {enough, std::clamp<std::int64_t>(3, enough, tiles.rows())}) {
        const BandEstimate candidate = estimate({rows, cols});
        if (fits(rows) && candidate.seconds() < best.seconds)
          best = {candidate.band(), candidate.seconds()};
      }
    }
  }
  return best;
}

// Between epochs, what the host cannot hold is written to disk and read back. A host that is full
// of new tiles keeps no margins either, so every window reads its own, in the first epoch too.
double disk_seconds(const Workload& work, const std::vector<Band>& bands, std::int64_t epoch) {
  const Footprint& footprint = work.footprint;
  const double spilled_cells =
      as_real(work.own_cells()) -
      as_real(work.host_bytes) / as_real(std::ssize(footprint.fields) * work.tile_cell().bytes());
  if (are_all_resident(bands) || spilled_cells <= 0) return 0;
  double margin_cells = -as_real(work.own_cells());
  for (const Band& band : bands) margin_cells += cells_read_in_epoch(work, band, epoch);
  const double epochs = as_real(ceil_div(work.steps, epoch));
  const double written = as_real(footprint.written_count()) * spilled_cells * (epochs - 1);
  const double read =
      as_real(footprint.read_count()) * (spilled_cells * (epochs - 1) + margin_cells * epochs);
  return as_real(work.tile_cell().bytes()) * (written / work.disk.write + read / work.disk.read);
}

// Between epochs the ranks meet and trade edge tiles. Windows hide some of that, but it is all
// counted, since a network's rate is shared and is only a guess.
double network_seconds(const Workload& work, std::int64_t epoch) {
  if (!work.rank_band) return 0;
  constexpr double meeting_seconds = 2e-3;
  return as_real(ceil_div(work.steps, epoch) - 1) *
         (meeting_seconds + halo_bytes_in_epoch(work, epoch) / work.network_bytes_per_second);
}

std::int64_t window_count_of(const std::vector<Band>& bands) {
  std::int64_t count = 0;
  for (const Band& band : bands) count += band.window_counts.cells();
  return count;
}

// The seconds that the devices take together for one step, and to move its cells once.
struct GridTimes {
  GridTimes(const Workload& work, const std::vector<Machine>& machines) {
    const auto cells = as_real(std::max<std::int64_t>(1, work.own_cells()));
    double updates_per_second = 0;
    for (const Machine& machine : machines) updates_per_second += machine.kernel.updates_per_second;
    step = cells / updates_per_second;
    const double bytes =
        cells * as_real(bytes_per_update(work.footprint)) / as_real(machines.size());
    copy = bytes / machines.front().copy_bytes_per_second;
    link = machines.front().shares_host_memory ? 0 : bytes / machines.front().link_bytes_per_second;
  }

  double step;
  double copy;
  double link;
};

std::int64_t shortest_epoch(const Workload& work) {
  return work.epoch && work.meetings == 0 ? work.longest_visit() : 1;
}

// The budget for the smallest window, which has one tile as its core, and a cache of one tile.
std::int64_t least_bytes(const Workload& work, const Machine& machine) {
  const std::int64_t epoch = shortest_epoch(work);
  const Shape counts = work.tiling.counts();
  return BandEstimate(work, machine, Box::of(counts), epoch,
                      work.needs_one_window ? Shape{1, 1} : counts)
      .bytes_needed(1);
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
      work.tiling = Tiling(work.tiling.grid(),
                           default_tile(work.tiling.grid(), needed, 1, work.footprint.depth));
    }
  }
  const Workload& work = neediest(works, machine);
  const Shape margin = work.footprint.reach * shortest_epoch(work);
  const std::int64_t depth = work.footprint.depth;
  const std::string window =
      fmt::format("one window (a {} tile with a margin of {}{})",
                  GridSize::of_lines(work.tiling.tile(), depth).text(), format_shape(margin),
                  depth > 1 ? ", in whole lines along the last axis" : "");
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

bool fits_budget(const Workload& workload, const Machine& machine) {
  return least_bytes(workload, machine) <= machine.budget;
}

void require_budget(const std::vector<Workload>& workloads, const Machine& machine) {
  if (!fits_budget(neediest(workloads, machine), machine)) refuse_budget(workloads, machine);
}

Plan make_plan(const Workload& workload, const std::vector<Machine>& machines) {
  std::int64_t fused = 1;
  for (const Machine& machine : machines) {
    require_budget({workload}, machine);
    fused = std::max(fused, machine.kernel.fused_steps);
  }
  const std::vector<Box> shares = share_out(workload, machines);
  Plan plan{.grid = workload.tiling.grid(),
            .tile = workload.tiling.tile(),
            .buffer_count = workload.footprint.buffer_count(),
            .depth = workload.footprint.depth};
  double best_seconds = std::numeric_limits<double>::infinity();
  std::vector<std::int64_t> epochs = epochs_to_try(workload, fused);
  if (workload.meetings > 0 && epochs.back() > 1) epochs.push_back(1);
  for (const std::int64_t epoch : epochs) {
    std::vector<Band> bands;
    double slowest = 0;
    for (std::size_t i = 0; i < machines.size(); ++i) {
      TimedBand timed = best_band(workload, machines[i], shares[i], epoch, false);
      if (machines[i].kernel.keeps_to_target_rows) {
        const TimedBand skewed = best_band(workload, machines[i], shares[i], epoch, true);
        if (skewed.seconds < timed.seconds) timed = skewed;
      }
      bands.push_back(timed.band);
      slowest = std::max(slowest, timed.seconds);
    }
    if (workload.meetings > 0) {
      const bool is_whole = has_grid_in_one_window(workload, bands);
      // A length that the user has fixed gives way only where it cannot be kept.
      if ((epoch > 1 && !is_whole) || (workload.epoch && plan.epoch > 0)) continue;
      if (!is_whole) slowest *= as_real(workload.sweeps_in_step);
    }
    const double disk = disk_seconds(workload, bands, epoch);
    const double seconds =
        std::max(slowest, disk) + 0.25 * std::min(slowest, disk) + network_seconds(workload, epoch);
    if (seconds >= best_seconds) continue;
    best_seconds = seconds;
    plan.epoch = epoch;
    plan.bands = std::move(bands);
    if (workload.streams && epoch == workload.steps) break;
  }
  plan.fused = std::min(plan.epoch, fused);
  plan.window_count = window_count_of(plan.bands);
  for (const Band& band : plan.bands) {
    if (band.window.cells() > plan.window.cells()) plan.window = band.window;
  }
  return plan;
}

std::int64_t brief_epoch(const Workload& workload, const Plan& plan,
                         const std::vector<Machine>& machines) {
  const GridTimes times(workload, machines);
  const double link = are_all_resident(plan.bands) ? 0 : times.link;
  const double disk = disk_seconds(workload, plan.bands, ceil_div(workload.steps, 3));
  // Fewer than some whole launches would make gathering and scattering a real cost, unless they
  // are slow ones.
  const double least = std::min(as_real(4 * plan.fused) * times.step, 20 * times.copy);
  const double steps = std::max({1.0, 2 * link, 2 * disk, least}) / times.step;
  return round_up(std::llround(std::clamp(steps, 1.0, 1e12)), plan.fused);
}

bool is_worth_rewinding(const Workload& workload, const Plan& plan,
                        const std::vector<Machine>& machines) {
  // It is far less than anyone would notice, since an estimate may be fifty times too short.
  constexpr double longest_wait = 0.02;
  const GridTimes times(workload, machines);
  const double seconds = as_real(plan.epoch) * times.step;
  if (workload.rank_band || seconds <= longest_wait) return false;
  // The last window makes its tiles only once the epoch is certain, but the others make theirs
  // beside the old ones, which may have to leave the devices.
  const Footprint& footprint = workload.footprint;
  const double bytes = as_real(std::ssize(footprint.fields) + footprint.written_count()) *
                       as_real(workload.tiling.size()) * as_real(workload.slot_bytes());
  return plan.window_count == 1 ||
         (bytes <= as_real(workload.host_bytes) && seconds > 20 * times.link);
}

bool has_grid_in_one_window(const Workload& workload, const std::vector<Band>& bands) {
  return window_count_of(bands) == 1 && !workload.rank_band;
}

std::int64_t most_checks_in_epoch(const Workload& workload) {
  const std::int64_t longest =
      workload.epoch ? workload.longest_visit() : longest_planned(workload);
  // The last step is tested too.
  return (workload.check_every ? ceil_div(longest, *workload.check_every) + 1 : 0) +
         (workload.record_every ? ceil_div(longest, *workload.record_every) : 0);
}

}  // namespace chunkrun
