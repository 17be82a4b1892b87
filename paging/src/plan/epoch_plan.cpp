#include <map>
#include <set>

#include "plan/as_real.hpp"
#include "plan/band_estimate.hpp"
#include "plan/planner.hpp"

namespace chunkrun {
namespace {

using Cuts = std::pair<Cut, Cut>;

// The fewest windows over `tiles` that fit the band's buffers, if any do.
std::optional<Cuts> cuts_within(const Workload& work, const Band& band, const Box& tiles,
                                std::int64_t steps) {
  if (tiles == band.tiles) return cuts(work, tiles, steps, band.window_counts, band.skewed_steps);
  for (Shape counts{1, 1}; counts.rows <= tiles.rows() && counts.cols <= tiles.cols();) {
    const Cuts tried = cuts(work, tiles, steps, counts, band.skewed_steps);
    if (tried.first.longest_extent() > band.window.rows) {
      ++counts.rows;
    } else if (tried.second.longest_extent() > band.window.cols) {
      ++counts.cols;
    } else {
      return tried;
    }
  }
  return std::nullopt;
}

Box with_margins(const Box& core, const Cuts& both) {
  const auto& [down, across] = both;
  const Box limit = Box::of({down.length, across.length})
                        .grown({down.wraps ? down.margin : 0, across.wraps ? across.margin : 0});
  return core.grown({down.margin, across.margin}).clipped(limit);
}

void add_overlapping(std::vector<Window>& windows, const Cuts& both, bool backwards) {
  const auto& [down, across] = both;
  const std::int64_t count = down.windows * across.windows;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t place = backwards ? count - 1 - i : i;
    const std::int64_t row = place / across.windows;
    // Rows alternate in direction, so that each window adjoins the one before it.
    const std::int64_t col =
        row % 2 == 0 ? place % across.windows : across.windows - 1 - place % across.windows;
    const Box core{down.start(row), across.start(col), down.start(row + 1), across.start(col + 1)};
    const Box extent = with_margins(core, both);
    windows.push_back({.core = core, .extent = extent, .chain = core, .gathered = extent});
  }
}

void add_chain(std::vector<Window>& windows, const Cuts& both, std::int64_t col, bool upwards) {
  const auto& [down, across] = both;
  const Box chain{down.start(0), across.start(col), down.start(down.windows),
                  across.start(col + 1)};
  const Box whole = with_margins(chain, both);
  for (std::int64_t i = 0; i < down.windows; ++i) {
    const std::int64_t row = upwards ? down.windows - 1 - i : i;
    const Box core{down.start(row), chain.left, down.start(row + 1), chain.right};
    Box extent = whole;
    if (core.top > chain.top)
      extent.top = std::max(whole.top, core.top - (upwards ? down.lead : down.trail));
    if (core.bottom < chain.bottom)
      extent.bottom = std::min(whole.bottom, core.bottom + (upwards ? down.trail : down.lead));
    Box gathered = extent;
    if (i > 0 && upwards) gathered.bottom = windows.back().extent.top;
    if (i > 0 && !upwards) gathered.top = windows.back().extent.bottom;
    windows.push_back({.core = core,
                       .extent = extent,
                       .chain = chain,
                       .gathered = gathered,
                       .runs_upwards = upwards});
  }
}

void put_edges_first(std::vector<Window>& windows, const Box& own, Shape grid) {
  std::stable_partition(windows.begin(), windows.end(), [&](const Window& window) {
    const Box inside = window.extent.clipped(own);
    return (own.rows() < grid.rows && inside.rows() < window.extent.rows()) ||
           (own.cols() < grid.cols && inside.cols() < window.extent.cols());
  });
}

std::vector<Window> windows_of(const Workload& work, const Band& band, std::int64_t steps,
                               bool backwards, std::span<const Box> awake) {
  std::vector<Window> windows;
  for (const Box& box : awake) {
    if (box.clipped(band.tiles).empty()) continue;
    const std::optional<Cuts> both = cuts_within(work, band, box.clipped(band.tiles), steps);
    if (!both) return windows_of(work, band, steps, backwards, {&band.tiles, 1});
    if (!both->first.is_skewed()) add_overlapping(windows, *both, backwards);
    for (std::int64_t i = 0; both->first.is_skewed() && i < both->second.windows; ++i) {
      const std::int64_t col = backwards ? both->second.windows - 1 - i : i;
      add_chain(windows, *both, col, backwards != (col % 2 == 1));
    }
  }
  if (band.skewed_steps == 0)
    put_edges_first(windows, work.tiling.cells_of(band.tiles), work.tiling.grid());
  return windows;
}

// Old and new versions of a field overlap by a row of windows, or wholly if a stop test may replay.
std::int64_t scratch_needed(const Workload& work, const Plan& plan, bool keeps_grids) {
  const bool streams_through = plan.epoch == work.steps && !keeps_grids && !work.check_every;
  if (streams_through || are_all_resident(plan.bands)) return 0;
  const auto tiles = as_real(work.own_tiles().cells() * work.footprint.written_count());
  const double overlap = std::min(
      1.0, as_real(plan.window.rows) / as_real(work.tiling.cells_of(work.own_tiles()).rows()));
  const double bytes = tiles * (1 + (work.check_every ? 1 : overlap)) * as_real(work.slot_bytes());
  return bytes > as_real(work.host_bytes) ? static_cast<std::int64_t>(bytes) : 0;
}

}  // namespace

Box band_of_rank(const Tiling& tiling, int rank, int count) {
  const Shape counts = tiling.counts();
  return {ceil_div(rank * counts.rows, count), 0, ceil_div((rank + 1) * counts.rows, count),
          counts.cols};
}

Box cells_of_rank(const Tiling& tiling, int rank, int count) {
  Box cells = tiling.cells_of(band_of_rank(tiling, rank, count));
  // An empty band may start past a ragged last row of tiles.
  cells.top = std::min(cells.top, cells.bottom);
  return cells;
}

int rank_of_row(const Tiling& tiling, std::int64_t tile_row, int count) {
  return static_cast<int>(tile_row * count / tiling.counts().rows);
}

std::vector<std::int64_t> halo_rows(const Workload& workload, const Box& band, std::int64_t epoch) {
  if (band.empty()) return {};
  const Tiling& tiling = workload.tiling;
  const Box own = tiling.cells_of(band);
  const std::int64_t margin = std::min(tiling.grid().rows, workload.footprint.reach.rows * epoch);
  std::set<std::int64_t> rows;
  for (Box side :
       {Box{own.top - margin, 0, own.top, 1}, Box{own.bottom, 0, own.bottom + margin, 1}}) {
    if (!workload.footprint.wraps_rows) side = side.clipped(Box::of(tiling.grid()));
    for (const Piece& piece : tiling.pieces(side)) {
      const std::int64_t row = static_cast<std::int64_t>(piece.tile) / tiling.counts().cols;
      if (row < band.top || row >= band.bottom) rows.insert(row);
    }
  }
  return {rows.begin(), rows.end()};
}

double halo_bytes_in_epoch(const Workload& workload, std::int64_t epoch) {
  const Footprint& footprint = workload.footprint;
  const std::int64_t evolving =
      std::count_if(footprint.fields.begin(), footprint.fields.end(),
                    [](FieldAccess field) { return field.read && field.written; });
  const Box band = workload.own_tiles();
  std::int64_t cells = 0;
  for (const std::int64_t row : halo_rows(workload, band, epoch))
    cells += workload.tiling.cells_of({row, band.left, row + 1, band.right}).cells();
  return as_real(cells) * as_real(evolving * workload.tile_cell().bytes());
}

std::int64_t epoch_length(const Workload& workload, const Plan& plan, std::int64_t first_step) {
  std::int64_t steps = std::min(plan.epoch, workload.steps - first_step);
  if (const auto every = workload.snapshot_every)
    steps = std::min(steps, *every - first_step % *every);
  if (workload.check_every && !workload.epoch && are_all_resident(plan.bands)) {
    // Short epochs cost little here, so they grow with the run and never go far past its stop.
    const std::int64_t end = first_step + std::max<std::int64_t>(first_step / 2, 64);
    steps = std::min(steps, round_up(end, *workload.check_every) - first_step);
  }
  return steps;
}

std::vector<Window> plan_windows(const Workload& workload, const Plan& plan, std::int64_t index,
                                 std::int64_t steps, std::span<const Box> awake) {
  // The devices' windows are interleaved by how far through their bands they are.
  std::multimap<double, Window> by_progress;
  for (std::size_t device = 0; device < plan.bands.size(); ++device) {
    std::vector<Window> windows =
        windows_of(workload, plan.bands[device], steps, index % 2 == 1, awake);
    for (std::size_t i = 0; i < windows.size(); ++i) {
      windows[i].device = device;
      by_progress.emplace(as_real(i) / as_real(windows.size()), windows[i]);
    }
  }
  std::vector<Window> windows;
  windows.reserve(by_progress.size());
  for (const auto& entry : by_progress) windows.push_back(entry.second);
  return windows;
}

Forecast forecast(const Workload& workload, const Plan& plan, bool keeps_grids) {
  const Footprint& footprint = workload.footprint;
  const std::int64_t stretch =
      std::min(workload.steps, workload.snapshot_every.value_or(workload.steps));
  Forecast result{.epochs = workload.steps / stretch * ceil_div(stretch, plan.epoch) +
                            ceil_div(workload.steps % stretch, plan.epoch),
                  .scratch_bytes = scratch_needed(workload, plan, keeps_grids)};
  result.halo_bytes = as_real(result.epochs - 1) * halo_bytes_in_epoch(workload, plan.epoch);
  if (workload.meetings > 0 && !has_grid_in_one_window(workload, plan.bands))
    result.tally_sweeps = workload.sweeps_in_step;
  for (const Band& band : plan.bands) {
    if (band.tiles.empty()) continue;
    const auto [down, across] =
        cuts(workload, band.tiles, plan.epoch, band.window_counts, band.skewed_steps);
    const Shape margins = footprint.reach * (plan.epoch - 1);
    result.cells_computed += down.total_extent(as_real(margins.rows) / 2) *
                             across.total_extent(as_real(margins.cols) / 2) *
                             as_real(workload.steps);
    const double trips =
        as_real(workload.tile_cell().bytes()) * as_real(band.is_resident ? 1 : result.epochs);
    const double cells = as_real(workload.tiling.cells_of(band.tiles).cells());
    const double cells_read =
        band.is_resident ? cells : cells_read_in_epoch(workload, band, plan.epoch);
    const double reads =
        as_real(band.is_resident || result.tally_sweeps == 0 ? 1 : result.tally_sweeps);
    result.bytes_up += trips * reads * as_real(footprint.read_count()) * cells_read;
    result.bytes_down += trips * as_real(footprint.written_count()) * cells;
  }
  return result;
}

}  // namespace chunkrun
