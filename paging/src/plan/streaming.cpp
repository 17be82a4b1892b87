#include <chunkrun/core/units.hpp>
#include <cmath>

#include "plan/as_real.hpp"
#include "plan/planner.hpp"

namespace chunkrun {
namespace {

// A guess, for reading a grid or for writing it.
constexpr double file_bytes_per_second = 1e9;

std::optional<std::vector<Machine>> with_buffers_of(const Workload& work,
                                                    std::vector<Machine> machines,
                                                    std::int64_t bytes) {
  for (Machine& machine : machines) {
    machine.max_buffer_bytes = std::min(machine.max_buffer_bytes, bytes);
    if (!fits_budget(work, machine)) return std::nullopt;
  }
  return machines;
}

}  // namespace

void limit_windows_for_files(Workload& work, std::vector<Machine>& machines) {
  if (work.check_every || work.meetings > 0) return;
  const std::int64_t grid_bytes = work.own_cells() * work.cell().bytes();
  // A CPU's windows and tiles should stay in its caches, and a GPU's launches should be long.
  const std::int64_t least = machines.front().shares_host_memory
                                 ? 16 * mebibyte
                                 : std::clamp(grid_bytes / 64, 16 * mebibyte, 64 * mebibyte);
  const Shape margin = work.footprint.reach * work.steps;
  const bool is_one_visit = work.longest_visit() == work.steps && !work.rank_band;
  // With such thin margins, small windows cost nothing under any schedule. A volume's have fewer
  // lines.
  if (work.steps <= 8 && as_real(std::max(margin.rows, margin.cols)) <=
                             64 / std::sqrt(as_real(work.footprint.depth))) {
    if (auto limited = with_buffers_of(work, machines, least + least / 8)) {
      machines = std::move(*limited);
      work.streams = is_one_visit && grid_bytes > 2 * least;
    }
    return;
  }
  double updates_per_second = 0;
  for (const Machine& machine : machines) updates_per_second += machine.kernel.updates_per_second;
  const double updates = as_real(work.own_cells()) * as_real(work.steps);
  const double file_seconds = as_real(grid_bytes) / file_bytes_per_second;
  if (!is_one_visit || updates / updates_per_second > 4 * file_seconds) return;
  Workload streamed = work;
  streamed.streams = true;
  for (std::int64_t bytes = least; bytes <= grid_bytes / 4; bytes *= 2) {
    auto limited = with_buffers_of(streamed, machines, bytes + bytes / 8);
    if (!limited) continue;
    const Plan plan = make_plan(streamed, *limited);
    const double recomputed = forecast(streamed, plan, false).cells_computed - updates;
    if (plan.epoch < work.steps || recomputed / updates_per_second > file_seconds / 20) continue;
    work = std::move(streamed);
    machines = std::move(*limited);
    return;
  }
}

}  // namespace chunkrun
