#include "plan/band_estimate.hpp"

#include <tuple>

#include "plan/as_real.hpp"

namespace chunkrun {
namespace {

// Kernels address a cell within a window by a 32-bit row and column.
constexpr std::int64_t max_window_side = std::int64_t{1} << 30;

// Rows that are a multiple of a page apart would compete for the same cache sets.
std::int64_t pitch_for(const Workload& work, std::int64_t cols) {
  if (work.footprint.packs_rows) return cols;
  const std::int64_t pitch = round_up(cols, pitch_multiple);
  return pitch % 1024 == 0 ? pitch + pitch_multiple : pitch;
}

}  // namespace

std::int64_t Cut::open_ends() const {
  return wraps ? 2 : (first_tile > 0 ? 1 : 0) + (first_tile + tiles < all_tiles() ? 1 : 0);
}

std::int64_t Cut::most_tiles_read() const {
  if (is_skewed()) return std::min(all_tiles(), most_core_tiles() + 1);
  return std::min(all_tiles(), most_core_tiles() + most_margins() * ceil_div(margin, tile));
}

std::int64_t Cut::tiles_with_halo() const {
  return std::min(all_tiles(), tiles + open_ends() * ceil_div(margin, tile));
}

std::int64_t Cut::longest_extent() const {
  const std::int64_t extent =
      std::min(length, most_core_tiles() * tile) +
      (is_skewed() ? lead + (open_ends() > 0 ? margin : trail) : most_margins() * margin);
  return wraps ? extent : std::min(length, extent);
}

double Cut::total_extent(double width) const {
  const double total = as_real(start(windows) - start(0)) +
                       width * as_real((is_skewed() ? 0 : 2 * (windows - 1)) + open_ends());
  return wraps ? total : std::min(total, as_real(length) * as_real(windows));
}

double Cut::total_pieces() const {
  return total_extent(as_real(round_up(margin, tile))) / as_real(length) * as_real(all_tiles());
}

std::pair<Cut, Cut> cuts(const Workload& work, const Box& tiles, std::int64_t epoch,
                         Shape window_counts, std::int64_t skewed_steps) {
  const Shape grid = work.tiling.grid();
  const Shape tile = work.tiling.tile();
  const Footprint& footprint = work.footprint;
  const Shape margin = footprint.reach * epoch;
  Cut down{grid.rows, tile.rows,    margin.rows,       footprint.wraps_rows,
           tiles.top, tiles.rows(), window_counts.rows};
  if (skewed_steps > 0 && down.windows > 1) {
    // A seam retreats as far as the longer of two launches reaches, so each short one adds a
    // little.
    const std::int64_t short_runs = (work.check_every ? epoch / *work.check_every + 2 : 1) +
                                    (work.record_every ? epoch / *work.record_every + 1 : 0);
    down.lead = footprint.reach.rows * (epoch + std::min(epoch, (skewed_steps - 1) * short_runs));
    down.trail = footprint.reach.rows * std::min(epoch, skewed_steps);
  }
  return {down,
          {grid.cols, tile.cols, margin.cols, footprint.wraps_cols, tiles.left, tiles.cols(),
           window_counts.cols}};
}

double cells_read_in_epoch(const Workload& work, const Band& band, std::int64_t epoch) {
  if (band.tiles.empty()) return 0;
  const auto [down, across] = cuts(work, band.tiles, epoch, band.window_counts, band.skewed_steps);
  return down.total_extent(as_real(round_up(down.margin, down.tile))) *
         across.total_extent(as_real(round_up(across.margin, across.tile)));
}

BandEstimate::BandEstimate(const Workload& work, const Machine& machine, const Box& tiles,
                           std::int64_t epoch, Shape window_counts, bool is_skewed)
    : work_(work),
      machine_(machine),
      tiles_(tiles),
      epoch_(epoch),
      skewed_steps_(is_skewed ? machine.kernel.fused_steps : 0),
      read_fields_(work.footprint.read_count()),
      written_fields_(work.footprint.written_count()) {
  std::tie(down_, across_) = cuts(work, tiles, epoch, window_counts, skewed_steps_);
}

Band BandEstimate::band() const {
  return {.tiles = tiles_,
          .window = window(),
          .window_counts = {down_.windows, across_.windows},
          .pitch = pitch_for(work_, buffer_shape().cols),
          .buffer_bytes = buffer_bytes(),
          .is_resident = is_resident(),
          .skewed_steps = down_.is_skewed() ? skewed_steps_ : 0};
}

// What a step may still need lies within the epoch's margins, even where the grid cuts those off.
Shape BandEstimate::buffer_shape() const {
  const Shape margin = work_.footprint.scratch_margin;
  if (margin == Shape{}) return window();
  const auto side = [](const Cut& cut, std::int64_t extra) {
    return std::min(cut.longest_extent() + 2 * extra,
                    std::min(cut.length, cut.most_core_tiles() * cut.tile) + 2 * cut.margin);
  };
  return {side(down_, margin.rows) + 2,
          side(across_, margin.cols) + (work_.footprint.is_for_volumes ? 0 : 3 * pitch_multiple)};
}

std::int64_t BandEstimate::buffer_bytes() const {
  const Shape shape = buffer_shape();
  if (shape.rows > max_window_side || shape.cols > max_window_side / work_.footprint.depth)
    return impossible;
  const std::int64_t cells = shape.rows * pitch_for(work_, shape.cols);
  return cells > machine_.max_buffer_bytes / cell_bytes() ? impossible : cells * cell_bytes();
}

std::int64_t BandEstimate::bytes_outside_cache() const {
  return machine_.reserved_bytes + work_.footprint.buffer_count() * buffer_bytes();
}

std::int64_t BandEstimate::bytes_needed(std::int64_t most_slots) const {
  if (buffer_bytes() == impossible) return impossible;
  return bytes_outside_cache() + std::min(most_slots, slots_for_overlap()) * slot();
}

// Transfers overlap compute if the cache holds one window's results and the next one's inputs.
std::int64_t BandEstimate::slots_for_overlap() const {
  return read_fields_ * down_.most_tiles_read() * across_.most_tiles_read() +
         written_fields_ * down_.most_core_tiles() * across_.most_core_tiles();
}

// New versions are made while old ones are still to be read, or are kept for a stop test's replay.
bool BandEstimate::is_resident() const {
  if (work_.streams && windows() > 1) return false;
  const std::int64_t current =
      std::ssize(work_.footprint.fields) * down_.tiles_with_halo() * across_.tiles_with_halo();
  const std::int64_t all_new = written_fields_ * tiles_.cells();
  if (work_.check_every || tiles_.shape() != work_.tiling.counts())
    return cache_slots() >= current + all_new;
  return cache_slots() >= current + (windows() == 1 ? 0 : std::min(all_new, slots_for_overlap()));
}

double BandEstimate::pieces_read() const {
  return as_real(read_fields_) * down_.total_pieces() * across_.total_pieces();
}

double BandEstimate::tiles_written() const {
  return as_real(written_fields_ * tiles_.cells());
}

double BandEstimate::seconds_for_tiles(double count) const {
  if (machine_.shares_host_memory) return 0;
  return count * (as_real(slot()) / machine_.link_bytes_per_second + machine_.command_seconds);
}

double BandEstimate::link_seconds() const {
  const double most_tiles = as_real(read_fields_ * windows()) *
                            as_real(down_.most_tiles_read() * across_.most_tiles_read());
  return seconds_for_tiles(std::max(std::min(pieces_read(), most_tiles), tiles_written()));
}

// Other bands' tiles come down and go up again. Windows away from those bands hide that.
double BandEstimate::exposed_halo_seconds() const {
  const Cut& banded = down_.tiles < down_.all_tiles() ? down_ : across_;
  if (banded.windows > banded.open_ends()) return 0;
  const std::int64_t halo = down_.tiles_with_halo() * across_.tiles_with_halo() - tiles_.cells();
  return 2 * seconds_for_tiles(as_real(written_fields_ * halo));
}

double BandEstimate::compute_seconds(std::int64_t steps) const {
  const Shape margin = work_.footprint.reach * steps;
  const auto cells_with = [&](double share) {
    return down_.total_extent(as_real(margin.rows) * share) *
           across_.total_extent(as_real(margin.cols) * share);
  };
  const std::int64_t launches = ceil_div(steps, machine_.kernel.fused_steps);
  // Margins shrink to nothing, so they average half their width. Each launch has its own too.
  const std::int64_t fused = machine_.kernel.fused_steps;
  const double row_of_each_window =
      as_real(down_.windows) * across_.total_extent(as_real(margin.cols));
  const double updates =
      (cells_with(0.5) + row_of_each_window * as_real(work_.footprint.reach.rows * (fused - 1))) *
      as_real(launches * fused);
  const double cells_copied =
      as_real(read_fields_) * cells_with(1) + as_real(written_fields_) * cells_with(0) +
      row_of_each_window * as_real((down_.lead + down_.trail) * (read_fields_ + written_fields_));
  const double commands =
      as_real(windows()) * as_real(launches + (down_.is_skewed() ? 3 : 2)) +
      (pieces_read() + tiles_written()) / as_real(std::min(batch_slots, cache_slots()));
  return updates / machine_.kernel.updates_per_second +
         cells_copied * as_real(cell_bytes()) / machine_.copy_bytes_per_second +
         commands * machine_.command_seconds;
}

double BandEstimate::epoch_seconds(std::int64_t steps) const {
  const double compute = compute_seconds(steps);
  if (is_resident()) return compute + exposed_halo_seconds();
  if (windows() == 1 && epoch_ == work_.steps) return compute;
  if (cache_slots() < slots_for_overlap()) return compute + 2 * link_seconds();
  // The link's rate is only a guess, so a plan that barely hides it is marked down.
  return std::max(compute, link_seconds()) + 0.05 * std::min(compute, link_seconds());
}

double BandEstimate::seconds() const {
  const std::int64_t whole_epochs = work_.steps / epoch_;
  const std::int64_t last_steps = work_.steps % epoch_;
  // The first window's upload and the last one's download overlap nothing. Grids that fit stay on
  // the device from one run to the next, so their one trip is left out.
  const double exposed = is_resident() ? 0 : 2 * link_seconds() / as_real(windows());
  return exposed + as_real(whole_epochs) * epoch_seconds(epoch_) +
         (last_steps > 0 ? epoch_seconds(last_steps) : 0);
}

}  // namespace chunkrun
