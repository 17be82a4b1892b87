#include <fmt/format.h>

#include <chunkrun/core/units.hpp>
#include <kernel_templates.hpp>

#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

constexpr std::int64_t shortest_line_bytes = kibibyte;
constexpr std::int64_t ample_line_bytes = 2 * kibibyte;
constexpr std::int64_t longest_line_bytes = 4 * kibibyte;
// All the lines together stay within the L2 cache of any recent core.
constexpr std::int64_t cache_bytes = 256 * kibibyte;
constexpr std::int64_t largest_batch = 4;

// How the rows of every field and time level are kept in the kernel's lines.
struct Layout {
  std::int64_t depth = 0;
  std::int64_t lines = 0;
  std::int64_t line_bytes = 0;
  std::string definitions;
};

Layout batched_layout(const Rule& rule, std::int64_t depth, std::int64_t batch) {
  const std::int64_t reach = rule.footprint.reach.rows;
  Layout layout{.depth = depth};
  for (std::size_t field = 0; field < rule.footprint.fields.size(); ++field) {
    // A version is read for a step at most. A field that never changes has one, for all the steps.
    const std::int64_t writes = rule.writes(field);
    const std::int64_t ring =
        (writes > 0 ? 1 : depth) * reach + rule.longest_stage_reach().rows + batch;
    const Boundary& boundary = rule.boundaries[field];
    const std::int64_t past =
        boundary.top.mode == EdgeMode::constant || boundary.bottom.mode == EdgeMode::constant ? 2
                                                                                              : 0;
    layout.definitions += fmt::format(
        "#define WRITES{0} {1}\n#define LINE_PAST{0} {2}\n#define LINE_OF{0}(version, y) ({3} + "
        "(version) * {4} + (y) % {4})\n",
        field, writes, layout.lines, layout.lines + past, ring);
    layout.lines += past + (depth * writes + 1) * ring;
  }
  std::int64_t lag = 0;
  for (std::size_t stage = 0; stage < rule.stages.size(); ++stage)
    layout.definitions +=
        fmt::format("#define LAG{} {}\n", stage, lag += rule.stages[stage].reach.rows);
  layout.line_bytes = round_down(std::min(longest_line_bytes, cache_bytes / layout.lines), 64);
  layout.definitions +=
      fmt::format("#define BATCH {}\n#define LINES {}\n#define LINE_CELLS {}\n", batch,
                  layout.lines, layout.line_bytes / size_of(rule.options.type));
  return layout;
}

// A larger batch needs more lines, and short ones would lose more than it gains.
Layout layout_for(const Rule& rule, std::int64_t depth) {
  for (std::int64_t batch = largest_batch;; batch /= 2) {
    Layout layout = batched_layout(rule, depth, batch);
    if (batch == 1 || layout.line_bytes >= ample_line_bytes) return layout;
  }
}

// The cut with which the cores should finish soonest. More strips share the work more evenly, but
// each recomputes a border.
Shape best_strip(Shape target, Shape overlap, std::int64_t widest, std::int64_t width,
                 std::int64_t cores) {
  Shape best;
  std::int64_t least_cost = std::numeric_limits<std::int64_t>::max();
  const std::int64_t fewest_across = ceil_div(target.cols, widest);
  const std::int64_t most_across = fewest_across + std::min<std::int64_t>(cores - 1, 7);
  for (std::int64_t across = fewest_across; across <= most_across; ++across) {
    for (std::int64_t down = 1; down <= 2 * cores; ++down) {
      const Shape strip{ceil_div(target.rows, down),
                        round_up(ceil_div(target.cols, across), width)};
      const std::int64_t count =
          ceil_div(target.rows, strip.rows) * ceil_div(target.cols, strip.cols);
      // Starting a strip, and starting each of its rows, cost about this many cells.
      const Shape start{4, 4 * width};
      const std::int64_t cost = ceil_div(count, cores) * (strip.rows + overlap.rows + start.rows) *
                                (strip.cols + 2 * round_up(overlap.cols, width) + start.cols);
      if (cost >= least_cost) continue;
      least_cost = cost;
      best = strip;
    }
  }
  return best;
}

class CpuKernel final : public KernelBase {
 public:
  CpuKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
            const Layout& layout)
      : KernelBase(
            context, rule, grid,
            {"fused-cpu", layout.depth, estimated_rate(context.device(), *rule, layout.depth),
             rule->tallies_changes() ? 1 : layout.depth, true},
            "fused_cpu", cpu_vector_width(*rule), false,
            layout.definitions + std::string(embedded_text(kernel_templates, "cpu_lines"))),
        line_cells_(layout.line_bytes / size_of(rule->options.type)),
        cores_(context.device().compute_units) {}

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    const std::int64_t width = cpu_vector_width(rule());
    const Shape overlap = rule().footprint.reach * launch.steps;
    Box target = launch.target;
    target.left = round_down(target.left, width);
    const std::int64_t widest = line_cells_ - 2 * round_up(overlap.cols, width);
    const Shape strip =
        best_strip(target.shape(), overlap, widest, width, ceil_div(cores_, launch.count));
    common_arguments(launch)
        .add(packed(target))
        .add(static_cast<cl_int>(strip.rows))
        .add(static_cast<cl_int>(strip.cols));
    start(queue, {ceil_div(target.cols(), strip.cols), ceil_div(target.rows(), strip.rows)}, {1, 1},
          launch.count);
  }

 private:
  std::int64_t line_cells_;
  std::int64_t cores_;
};

}  // namespace

std::vector<std::int64_t> cpu_depths(const Rule& rule) {
  const std::int64_t reach =
      std::max({rule.footprint.reach.rows, rule.footprint.reach.cols, std::int64_t{1}});
  std::vector<std::int64_t> depths;
  // At the first, strips overlap by one vector of float32.
  for (std::int64_t depth = rule.within_fusing_limit(16 / reach); depth >= 2 && depths.size() < 2;
       depth /= 2) {
    if (layout_for(rule, depth).line_bytes >= shortest_line_bytes) depths.push_back(depth);
  }
  return depths;
}

std::unique_ptr<WindowKernel> make_cpu_kernel(Context& context,
                                              const std::shared_ptr<const Rule>& rule, Shape grid,
                                              std::int64_t depth) {
  return with_tally_pass(
      context, rule, grid,
      std::make_unique<CpuKernel>(context, rule, grid, layout_for(*rule, depth)));
}

}  // namespace chunkrun
