#include "plan/awake_tiles.hpp"

#include "plan/as_real.hpp"

namespace chunkrun {
namespace {

using Range = std::pair<std::int64_t, std::int64_t>;

// The tiles along one axis that cells [begin, end) lie in. Going round the grid makes two runs.
std::vector<Range> tile_runs(std::int64_t begin, std::int64_t end, std::int64_t length,
                             std::int64_t tile, bool wraps) {
  std::vector<Range> runs{
      {std::max<std::int64_t>(begin, 0) / tile, ceil_div(std::min(end, length), tile)}};
  if (wraps && begin < 0)
    runs.emplace_back(std::max<std::int64_t>(begin + length, 0) / tile, ceil_div(length, tile));
  if (wraps && end > length) runs.emplace_back(0, ceil_div(std::min(end - length, length), tile));
  return runs;
}

// Counts the tiles within a box that some seed reaches, by a table of running sums.
class Reached {
 public:
  Reached(const Workload& work, std::span<const Box> seeds, std::int64_t steps)
      : counts_(work.tiling.counts()),
        sums_(static_cast<std::size_t>((counts_.rows + 2) * (counts_.cols + 2))) {
    const Shape grid = work.tiling.grid();
    const Shape tile = work.tiling.tile();
    for (const Box& seed : seeds) {
      const Box box = seed.grown(work.footprint.reach * steps);
      for (const auto& [top, bottom] :
           tile_runs(box.top, box.bottom, grid.rows, tile.rows, work.footprint.wraps_rows)) {
        for (const auto& [left, right] :
             tile_runs(box.left, box.right, grid.cols, tile.cols, work.footprint.wraps_cols)) {
          ++sums_[index(top + 1, left + 1)];
          --sums_[index(top + 1, right + 1)];
          --sums_[index(bottom + 1, left + 1)];
          ++sums_[index(bottom + 1, right + 1)];
        }
      }
    }
    accumulate();
    for (std::int32_t& seeds_here : sums_) seeds_here = seeds_here > 0 ? 1 : 0;
    accumulate();
  }

  std::int64_t count(const Box& box) const {
    return sums_[index(box.bottom, box.right)] - sums_[index(box.top, box.right)] -
           sums_[index(box.bottom, box.left)] + sums_[index(box.top, box.left)];
  }

  // The least box round the reached tiles of `box`, which has some.
  Box tightened(Box box) const {
    while (count({box.top, box.left, box.top + 1, box.right}) == 0) ++box.top;
    while (count({box.bottom - 1, box.left, box.bottom, box.right}) == 0) --box.bottom;
    while (count({box.top, box.left, box.bottom, box.left + 1}) == 0) ++box.left;
    while (count({box.top, box.right - 1, box.bottom, box.right}) == 0) --box.right;
    return box;
  }

 private:
  std::size_t index(std::int64_t row, std::int64_t col) const {
    return static_cast<std::size_t>(row * (counts_.cols + 2) + col);
  }

  void accumulate() {
    for (std::int64_t row = 1; row <= counts_.rows; ++row) {
      std::int32_t in_row = 0;
      for (std::int64_t col = 1; col <= counts_.cols; ++col) {
        in_row += sums_[index(row, col)];
        sums_[index(row, col)] = in_row + sums_[index(row - 1, col)];
      }
    }
  }

  Shape counts_;
  std::vector<std::int32_t> sums_;
};

class Cover {
 public:
  Cover(const Workload& work, const Machine& machine, std::span<const Box> seeds,
        std::int64_t steps)
      : work_(work), machine_(machine), steps_(steps), reached_(work, seeds, steps) {
    const Box all = Box::of(work.tiling.counts());
    const double bytes =
        as_real(reached_.count(all)) * as_real(work.slot_bytes() * work.footprint.buffer_count());
    // Gathering, scattering and a last launch of one step each pass over memory.
    seconds_to_move_ = 2 / machine.copy_bytes_per_second;
    if (bytes > as_real(machine.budget) / 2 && !machine.shares_host_memory)
      seconds_to_move_ += 0.5 / machine.link_bytes_per_second;
    if (bytes / 2 > as_real(work.host_bytes)) seconds_to_move_ += 1 / work.disk.write;
    // The devices meet after such an epoch, and the host goes over every tile.
    const double pause = 30 * machine.command_seconds + 1e-7 * as_real(all.cells());
    seconds = pause + cover(all);
    tiles.steps = steps;
    tiles.share = seconds / (pause + seconds_for(all));
  }

  AwakeTiles tiles;
  double seconds = 0;

 private:
  double seconds_for(const Box& box) const {
    const Shape margin = work_.footprint.reach * steps_;
    const auto cells_with = [&](std::int64_t divisor) {
      return as_real(work_.tiling.cells_of(box)
                         .grown({margin.rows / divisor, margin.cols / divisor})
                         .clipped(Box::of(work_.tiling.grid()))
                         .cells());
    };
    return cells_with(2) * as_real(steps_) / machine_.kernel.updates_per_second +
           cells_with(1) * as_real(bytes_per_update(work_.footprint)) * seconds_to_move_ +
           as_real(ceil_div(steps_, machine_.kernel.fused_steps) + 8) * machine_.command_seconds;
  }

  // Keeps a box whole unless its two halves are cheaper.
  double cover(const Box& loose) {
    if (reached_.count(loose) == 0) return 0;
    const Box box = reached_.tightened(loose);
    if (reached_.count(box) < box.cells()) {
      const std::size_t earlier = tiles.boxes.size();
      Box first = box;
      Box second = box;
      if (box.rows() > box.cols()) {
        first.bottom = second.top = box.top + box.rows() / 2;
      } else {
        first.right = second.left = box.left + box.cols() / 2;
      }
      const double first_seconds = cover(first);
      if (const double both = first_seconds + cover(second); both < seconds_for(box)) return both;
      tiles.boxes.resize(earlier);
    }
    tiles.boxes.push_back(box);
    return seconds_for(box);
  }

  const Workload& work_;
  const Machine& machine_;
  std::int64_t steps_;
  Reached reached_;
  double seconds_to_move_ = 0;  // For a byte.
};

}  // namespace

AwakeTiles awake_tiles(const Workload& work, const Machine& machine, std::span<const Box> seeds,
                       std::int64_t steps) {
  return Cover(work, machine, seeds, steps).tiles;
}

AwakeTiles cheapest_awake_tiles(const Workload& work, const Machine& machine,
                                std::span<const Box> seeds, std::int64_t steps) {
  AwakeTiles best;
  double least = 0;
  for (std::int64_t length = steps; length == steps || length >= 16; length /= 2) {
    const Cover cover(work, machine, seeds, length);
    if (length < steps && cover.seconds / as_real(length) >= least) continue;
    least = cover.seconds / as_real(length);
    best = cover.tiles;
  }
  return best;
}

}  // namespace chunkrun
