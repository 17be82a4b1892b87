#include <fmt/core.h>

#include <chunkrun/core/units.hpp>

#include "kernel_base.hpp"

namespace chunkrun {
namespace {

constexpr std::int64_t shortest_line_bytes = kibibyte;
constexpr std::int64_t longest_line_bytes = 4 * kibibyte;
// All the lines together stay within the L2 cache of any recent core.
constexpr std::int64_t cache_bytes = 256 * kibibyte;

// How the rows of every field and time level are kept in the kernel's lines.
struct Layout {
  std::int64_t depth = 0;
  std::int64_t lines = 0;
  std::int64_t line_cells = 0;
  std::string definitions;
};

Layout layout_for(const Rule& rule, std::int64_t depth) {
  const std::int64_t reach = rule.footprint.reach.rows;
  Layout layout{.depth = depth};
  for (std::size_t field = 0; field < rule.footprint.fields.size(); ++field) {
    // A version is read for a step at most. A field that never changes has one, for all the steps.
    const std::int64_t writes = rule.writes(field);
    const std::int64_t ring =
        (writes > 0 ? 1 : depth) * reach + rule.longest_stage_reach().rows + 1;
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
  const std::int64_t line_bytes = std::min(longest_line_bytes, cache_bytes / layout.lines);
  layout.line_cells = round_down(line_bytes, 64) / size_of(rule.options.type);
  layout.definitions +=
      fmt::format("#define LINES {}\n#define LINE_CELLS {}\n", layout.lines, layout.line_cells);
  return layout;
}

class CpuKernel final : public KernelBase {
 public:
  CpuKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
            const Layout& layout)
      : KernelBase(context, rule, grid,
                   {"fused-cpu", layout.depth,
                    estimated_rate(context.device(), *rule, layout.depth), 1, true},
                   "fused_cpu", cpu_vector_width(*rule), false, layout.definitions),
        line_cells_(layout.line_cells),
        cores_(context.device().compute_units) {}

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    const std::int64_t width = cpu_vector_width(rule());
    const Shape overlap = rule().footprint.reach * launch.steps;
    Box target = launch.target;
    target.left = round_down(target.left, width);
    const std::int64_t widest = line_cells_ - 2 * round_up(overlap.cols, width);
    Shape strips{1, ceil_div(target.cols(), widest)};
    // Cut across too, until the cores have equal shares or the overlap would cost more than it
    // gains.
    const std::int64_t most_down =
        std::max<std::int64_t>(1, target.rows() / (4 * overlap.rows + 16));
    while (strips.rows < most_down && strips.cells() % cores_ != 0 && strips.cells() < 8 * cores_)
      ++strips.rows;
    const Shape strip{ceil_div(target.rows(), strips.rows),
                      round_up(ceil_div(target.cols(), strips.cols), width)};
    common_arguments(launch)
        .add(packed(target))
        .add(static_cast<cl_int>(strip.rows))
        .add(static_cast<cl_int>(strip.cols));
    cl::launch(queue, kernel(),
               {2 * ceil_div(target.cols(), strip.cols), ceil_div(target.rows(), strip.rows)},
               {1, 1});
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
    if (layout_for(rule, depth).line_cells * size_of(rule.options.type) >= shortest_line_bytes)
      depths.push_back(depth);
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
