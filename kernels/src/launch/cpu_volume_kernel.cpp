#include <fmt/format.h>

#include <chunkrun/core/units.hpp>
#include <kernel_templates.hpp>

#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

// A volume's beams overlap so much that it is better to outgrow an old core's L2 cache than to
// keep within it.
constexpr std::int64_t sheet_cache_bytes = 768 * kibibyte;
constexpr std::int64_t longest_whole_line_bytes = 2 * kibibyte;
constexpr std::int64_t most_volume_steps = 6;

// How the planes of every field and time level are kept in the kernel's sheets.
struct SheetLayout {
  SheetLayout(const Rule& rule, std::int64_t fused) : steps(fused) {
    const std::int64_t width = cpu_vector_width(rule);
    const std::int64_t bytes = size_of(rule.options.type);
    const bool wraps = std::ranges::any_of(
        rule.boundaries, [](const Boundary& sides) { return sides.front.mode == EdgeMode::wrap; });
    // Lengths are rounded, so that volumes of much the same size share a kernel.
    line_cells = round_up(rule.options.depth, 4 * width);
    if (!wraps && line_cells * bytes > longest_whole_line_bytes)
      line_cells =
          longest_whole_line_bytes / bytes + 2 * round_up(steps * rule.line_reach(), width);

    const std::int64_t reach = rule.footprint.reach.rows;
    const std::size_t field_count = rule.footprint.fields.size();
    std::int64_t sheets = 0;
    std::int64_t busy_sheets = 0;
    for (std::size_t field = 0; field < field_count; ++field) {
      // A version is read for a step at most. A field that never changes has one, for all the
      // steps.
      const std::int64_t writes = rule.writes(field);
      const std::int64_t ring =
          (writes > 0 ? 1 : steps) * reach + rule.longest_stage_reach().rows + 1;
      definitions += fmt::format(
          "#define WRITES{0} {1}\n#define LINE_PAST{0} {2}\n#define SHEET_OF{0}(version, y) ({3} + "
          "({4} + "
          "(version) * {5} + (y) % {5}) * BAND)\n",
          field, writes, 4 * field, 4 * field_count, sheets, ring);
      sheets += (steps * writes + 1) * ring;
      busy_sheets += (steps * writes + (writes > 0 && rule.stages.size() == 1 ? 0 : 1)) * ring;
    }
    band = sheet_cache_bytes / busy_sheets /
           ((line_cells + round_up(2 * rule.line_reach(), width)) * bytes);

    Shape lost;
    for (std::size_t stage = 0; stage < rule.stages.size(); ++stage) {
      definitions += fmt::format("#define LAG{0} {1}\n#define INSET{0} {2}\n", stage,
                                 lost.rows += rule.stages[stage].reach.rows,
                                 lost.cols += rule.stages[stage].reach.cols);
    }
    definitions += fmt::format("#define BAND {}\n#define LINES {}\n#define LINE_CELLS {}\n{}", band,
                               4 * static_cast<std::int64_t>(field_count) + sheets * band,
                               line_cells, embedded_text(kernel_templates, "cpu_lines"));
  }

  std::int64_t steps;
  std::int64_t line_cells = 0;
  std::int64_t band = 0;
  std::string definitions;
};

class CpuVolumeKernel final : public KernelBase {
 public:
  CpuVolumeKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
                  const SheetLayout& layout)
      : KernelBase(
            context, rule, grid,
            {"fused-cpu", layout.steps, estimated_rate(context.device(), *rule, layout.steps),
             rule->tallies_changes() ? 1 : layout.steps, true},
            "fused_cpu_volume", cpu_vector_width(*rule), false, layout.definitions),
        line_cells_(layout.line_cells),
        band_(layout.band),
        cores_(context.device().compute_units) {}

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
    common_arguments(launch)
        .add(packed(launch.target))
        .add(packed({beam.rows, beam.cols, cells, 0}));
    start(queue,
          {ceil_div(target.cols, beam.cols) * ceil_div(depth, cells),
           ceil_div(target.rows, beam.rows)},
          {1, 1});
  }

 private:
  // The cut with which the cores should finish soonest.
  Shape best_beam(Shape target, Shape overlap, std::int64_t parts) const {
    Shape best;
    std::int64_t least_cost = std::numeric_limits<std::int64_t>::max();
    const std::int64_t fewest_across = ceil_div(target.cols, band_ - 2 * overlap.cols);
    for (std::int64_t across = fewest_across;
         across < fewest_across + std::min<std::int64_t>(cores_, 8); ++across) {
      for (std::int64_t down = 1; down <= cores_; ++down) {
        const Shape beam{ceil_div(target.rows, down), ceil_div(target.cols, across)};
        const std::int64_t count =
            ceil_div(target.rows, beam.rows) * ceil_div(target.cols, beam.cols) * parts;
        const std::int64_t cost = ceil_div(count, cores_) * (beam.rows + overlap.rows + 1) *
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
  std::int64_t cores_;
};

}  // namespace

std::vector<std::int64_t> cpu_volume_depths(const Rule& rule) {
  const Shape reach = rule.footprint.reach;
  const std::int64_t farthest =
      std::max({reach.rows, reach.cols, rule.line_reach(), std::int64_t{1}});
  std::vector<std::int64_t> depths;
  for (std::int64_t steps = rule.within_fusing_limit(std::min(most_volume_steps, 16 / farthest));
       steps >= 2 && depths.size() < 2; --steps) {
    // A beam must keep at least twice as many lines as it shares.
    if (SheetLayout(rule, steps).band >= 6 * steps * reach.cols + 1) depths.push_back(steps);
  }
  return depths;
}

std::unique_ptr<WindowKernel> make_cpu_volume_kernel(Context& context,
                                                     const std::shared_ptr<const Rule>& rule,
                                                     Shape grid, std::int64_t depth) {
  return with_tally_pass(
      context, rule, grid,
      std::make_unique<CpuVolumeKernel>(context, rule, grid, SheetLayout(*rule, depth)));
}

}  // namespace chunkrun
