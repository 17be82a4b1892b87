#include <chunkrun/core/units.hpp>
#include <kernel_templates.hpp>

#include "codegen/sheet_layout.hpp"
#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

constexpr std::int64_t most_volume_steps = 6;
constexpr std::int64_t longest_part_bytes = 2 * kibibyte;
constexpr std::int64_t shortest_part_bytes = 256;
// Results are kept in the cache only if a launch's cells might all fit there.
constexpr std::int64_t most_cached_bytes = 16 * mebibyte;

// Empty if its beams would share too much with their neighbours.
std::optional<SheetLayout> worthwhile_layout(const Rule& rule, std::int64_t steps) {
  const std::int64_t shared_lines = 2 * steps * rule.footprint.reach.cols;
  // Shared lines are computed twice between steps, but with one step they are only fetched twice.
  const std::int64_t least_band = (steps > 1 ? 3 : 2) * shared_lines + 1;
  // Memory is slower in short pieces. It is better to take fewer steps, or a launch for each stage.
  const std::int64_t shortest = steps > 1                ? longest_part_bytes
                                : rule.stages.size() > 1 ? longest_part_bytes / 2
                                                         : shortest_part_bytes;
  for (std::int64_t bytes = longest_part_bytes; bytes >= shortest; bytes /= 2) {
    SheetLayout layout = sheet_layout(rule, steps, cpu_vector_width(rule), bytes);
    if (layout.band >= least_band) return layout;
  }
  return std::nullopt;
}

class CpuVolumeKernel final : public KernelBase {
 public:
  CpuVolumeKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
                  const SheetLayout& layout)
      : KernelBase(
            context, rule, grid,
            {"fused-cpu", layout.steps, estimated_rate(context.device(), *rule, layout.steps),
             rule->tallies_changes() ? 1 : layout.steps, true},
            "fused_cpu_volume", cpu_vector_width(*rule), false,
            layout.definitions + std::string(embedded_text(kernel_templates, "cpu_lines")) +
                std::string(embedded_text(kernel_templates, "cpu_sheets"))),
        line_cells_(layout.line_cells),
        band_(layout.band) {}

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    const std::int64_t width = cpu_vector_width(rule());
    const std::int64_t depth = rule().options.depth;
    const std::int64_t parts =
        depth <= line_cells_
            ? 1
            : ceil_div(depth,
                       line_cells_ - 2 * round_up(launch.steps * rule().line_reach(), width));
    const std::int64_t cells = round_up(ceil_div(depth, parts), width);
    const Shape target = launch.target.shape();
    const Shape beam = best_beam(target, rule().footprint.reach * launch.steps, parts);
    const bool is_large = target.cells() * bytes_per_update(rule().footprint) > most_cached_bytes;
    common_arguments(launch)
        .add(packed(launch.target))
        .add(packed({beam.rows, beam.cols, cells, 0}))
        .add(static_cast<cl_int>(is_large));
    start(queue,
          {ceil_div(target.cols, beam.cols) * ceil_div(depth, cells),
           ceil_div(target.rows, beam.rows)},
          {1, 1});
  }

 private:
  // The cut with which the cores should finish soonest.
  Shape best_beam(Shape target, Shape overlap, std::int64_t parts) const {
    const std::int64_t cores = context().device().compute_units;
    Shape best;
    std::int64_t least_cost = std::numeric_limits<std::int64_t>::max();
    const std::int64_t fewest_across = ceil_div(target.cols, band_ - 2 * overlap.cols);
    for (std::int64_t across = fewest_across;
         across < fewest_across + std::min<std::int64_t>(cores, 8); ++across) {
      for (std::int64_t down = 1; down <= cores; ++down) {
        const Shape beam{ceil_div(target.rows, down), ceil_div(target.cols, across)};
        const std::int64_t count =
            ceil_div(target.rows, beam.rows) * ceil_div(target.cols, beam.cols) * parts;
        const std::int64_t cost = ceil_div(count, cores) * (beam.rows + overlap.rows + 1) *
                                  (beam.cols + overlap.cols + 1);
        if (cost >= least_cost) continue;
        least_cost = cost;
        best = beam;
      }
    }
    return best;
  }

  std::int64_t line_cells_;
  std::int64_t band_;
};

}  // namespace

std::vector<std::int64_t> cpu_volume_depths(const Rule& rule, std::int64_t longest_visit) {
  if (std::ranges::any_of(rule.slots, &Slot::is_plane)) return {};
  const Shape reach = rule.footprint.reach;
  const std::int64_t farthest =
      std::max({reach.rows, reach.cols, rule.line_reach(), std::int64_t{1}});
  const bool takes_single_steps =
      longest_visit < 2 && rule.options.kernel == KernelChoice::automatic;
  const std::int64_t most_steps =
      takes_single_steps ? 1 : std::clamp<std::int64_t>(16 / farthest, 1, most_volume_steps);
  std::vector<std::int64_t> depths;
  for (std::int64_t steps = rule.within_fusing_limit(most_steps); steps >= 1 && depths.size() < 2;
       --steps) {
    if (worthwhile_layout(rule, steps)) depths.push_back(steps);
  }
  return depths;
}

std::unique_ptr<WindowKernel> make_cpu_volume_kernel(Context& context,
                                                     const std::shared_ptr<const Rule>& rule,
                                                     Shape grid, std::int64_t depth) {
  std::unique_ptr<WindowKernel> kernel = std::make_unique<CpuVolumeKernel>(
      context, rule, grid, worthwhile_layout(*rule, depth).value());
  if (depth == 1) kernel = with_leapfrog(*rule, std::move(kernel));
  return with_tally_pass(context, rule, grid, std::move(kernel));
}

}  // namespace chunkrun
