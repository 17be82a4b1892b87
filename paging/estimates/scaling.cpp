// Prints the table in docs/mpi.md: what the planner's counts come to on invented clusters of H200s.
#include <fmt/format.h>

#include <chunkrun/core/quantities.hpp>

#include "plan/planner.hpp"

namespace {

using namespace chunkrun;

constexpr std::int64_t steps = 16384;

// The kernel's and the link's rates are an H200's, to within a few percent.
Machine h200() {
  return {
      .budget = 112 * gibibyte,
      .max_buffer_bytes = 35 * gibibyte,
      .kernel = {.fused_steps = 12, .updates_per_second = 3.31e12, .keeps_to_target_rows = true},
      .link_bytes_per_second = 43e9};
}

void print_row(std::int64_t side, int ranks) {
  const Machine machine = h200();
  const Shape grid{side, side};
  const Tiling tiling(grid, default_tile(grid, machine.budget, ranks));
  const Footprint five_point{.fields = {{.read = true, .written = true}}, .reach = {1, 1}};
  // A rank in the middle has two neighbours, and so is among the slowest.
  const Workload work{.tiling = tiling,
                      .footprint = five_point,
                      .steps = steps,
                      .rank_band = band_of_rank(tiling, ranks / 2, ranks)};
  const Plan plan = make_plan(work, {machine});
  const Forecast counts = forecast(work, plan, true);
  const double useful = static_cast<double>(grid.cells()) * steps / ranks;
  const double busy = std::max(counts.cells_computed / machine.kernel.updates_per_second,
                               counts.bytes_up / machine.link_bytes_per_second);
  const double network = counts.halo_bytes / work.network_bytes_per_second;
  const double down_and_up = 2 * counts.halo_bytes / machine.link_bytes_per_second;
  const double ideal = useful / machine.kernel.updates_per_second;
  fmt::print("| {} ({}) | {} | {} | {} | {:.1f}% | {} | {:.0f}% to {:.0f}% |\n", side,
             format_size(grid.cells() * work.cell().bytes()), ranks,
             are_all_resident(plan.bands) ? "resident" : "paged", plan.epoch,
             100 * (counts.cells_computed / useful - 1),
             format_size(static_cast<std::int64_t>(halo_bytes_in_epoch(work, plan.epoch))),
             100 * ideal / (busy + network + down_and_up), 100 * ideal / std::max(busy, network));
}

}  // namespace

int main() {
  fmt::print(
      "| side of the grid | GPUs | band | steps an epoch | recomputed | received an epoch | "
      "efficiency |\n|---|---|---|---|---|---|---|\n");
  for (const std::int64_t side : {65536, 262144, 1048576}) {
    for (const int ranks : {8, 64}) print_row(side, ranks);
  }
}
