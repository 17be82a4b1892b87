#include <chunkrun/core/plan.hpp>
#include <kernel_templates.hpp>

#include "codegen/gpu_source.hpp"
#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

// These were measured on an H200. They set the speed, and cannot change a result.
constexpr std::int64_t cells_in_lane = 4;
constexpr std::int64_t most_carried_registers = 128;
constexpr std::int64_t widest_overlap = 12;
constexpr double most_cost_in_row = 160;
constexpr double most_cost_in_byte = 12;
constexpr std::int64_t most_registers_in_pair = 160;
constexpr std::int64_t rows_loaded_ahead = 3;
constexpr std::int64_t tallest_strip = 384;
constexpr std::int64_t edge_strips_in_strip = 4;

std::int64_t registers_in_level(const Rule& rule) {
  return std::max<std::int64_t>(
      1, carried_values(rule, cells_in_lane) * size_of(rule.options.type) / 4);
}

// A lane's halo must come from the lanes next to it.
bool fits_in_lanes(const Rule& rule) {
  return std::max(rule.longest_stage_reach().rows, rule.longest_stage_reach().cols) <=
         cells_in_lane;
}

// The deepest fusing whose rows fit in a lane's registers and whose code the GPU can cache.
std::int64_t depth_for(const Rule& rule) {
  const Shape reach = rule.footprint.reach;
  if (!fits_in_lanes(rule)) return 0;
  const std::int64_t reach_cols = std::max<std::int64_t>(1, reach.cols);
  std::int64_t depth =
      std::min({most_carried_registers / registers_in_level(rule), widest_overlap / reach_cols,
                static_cast<std::int64_t>(most_cost_in_row / (rule.cost + 1))});
  // The overlap comes in whole lanes, and a level that needs one more is not worth it.
  if (depth * reach_cols > 2 * cells_in_lane)
    depth = round_down(depth * reach_cols, cells_in_lane) / reach_cols;
  // Two steps halve the traffic to memory, which pays unless the arithmetic dwarfs it.
  const double most_cost =
      rule.options.kernel == KernelChoice::automatic
          ? most_cost_in_byte * static_cast<double>(bytes_per_update(rule.footprint))
          : 1000;
  if (rule.cost < most_cost && (std::max(reach.rows, reach.cols) <= 2 ||
                                registers_in_level(rule) <= most_registers_in_pair / 2))
    depth = std::max<std::int64_t>(depth, 2);
  return rule.within_fusing_limit(depth);
}

// How many work-groups the device runs at once, which their registers decide.
std::int64_t groups_in_wave(const DeviceInfo& device, const Rule& rule, std::int64_t depth) {
  return device.compute_units * (depth * registers_in_level(rule) <= 100 ? 12 : 8);
}

// With several stages, a lane no longer holds the cells of the step before.
bool tallies_as_it_goes(const Rule& rule) {
  return !rule.totals.empty() && (rule.stages.size() == 1 || !rule.tallies_changes());
}

// The launch that ends at a stop test or a record takes the steps that whole launches leave over.
std::int64_t tallied_depth(const Rule& rule, std::int64_t depth) {
  if (!tallies_as_it_goes(rule)) return rule.totals.empty() ? depth : 1;
  std::int64_t interval = rule.tested_totals.empty() ? max_steps : rule.check_every;
  if (!rule.options.records.empty()) interval = std::min(interval, rule.options.record_every);
  return (interval - 1) % depth + 1;
}

GpuShape shape_for(const DeviceInfo& device, const Rule& rule, std::int64_t depth, bool tallies) {
  // Unrolled rows share their values too, but the GPU could not cache that much code. One long row
  // is time enough for the next to arrive.
  const bool is_long = static_cast<double>(depth) * rule.cost > most_cost_in_row;
  return {.depth = depth,
          .cells = cells_in_lane,
          .overlap = round_up(depth * rule.footprint.reach.cols, cells_in_lane),
          .rows_ahead = is_long ? 1 : rows_loaded_ahead,
          .shares_rows = is_long,
          .shuffles = takes_inline_ptx(device, rule),
          .tallies = tallies};
}

class GpuKernel final : public KernelBase {
 public:
  GpuKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
            const GpuShape& shape)
      : KernelBase(context, rule, grid,
                   {shape.shuffles ? "fused-gpu" : "fused-gpu-portable", shape.depth,
                    estimated_rate(context.device(), *rule, shape.depth),
                    tallied_depth(*rule, shape.depth), true, shape.cells},
                   "fused_gpu", 1, shape.tallies,
                   gpu_definitions(*rule, shape) +
                       std::string(embedded_text(kernel_templates, "shuffles"))),
        shape_(shape),
        groups_in_wave_(groups_in_wave(context.device(), *rule, shape.depth)) {}

  /// A twin that tallies its last level as it goes, which costs no further pass over memory.
  std::unique_ptr<GpuKernel> tallying;

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    if (launch.tally && tallying) return tallying->enqueue(queue, launch);
    Box target = launch.target;
    target.left = round_down(target.left, shape_.cells);
    const Box inner = part_clear_of_edges(target, launch);
    const std::int64_t most_groups = groups_for(inner.empty() ? target : inner, launch.count);
    const std::int64_t rows = strip_rows(inner.empty() ? target : inner, most_groups);
    cl::Arguments arguments = common_arguments(launch);
    std::int64_t groups = 0;
    const auto add_patch = [&](const Box& patch, std::int64_t rows_each, bool at_edge) {
      const std::int64_t across = ceil_div(patch.cols(), shape_.strip_cols());
      arguments.add(std::array{packed(patch),
                               cl_int4{{static_cast<cl_int>(rows_each), static_cast<cl_int>(across),
                                        static_cast<cl_int>(groups), at_edge ? 1 : 0}}});
      groups += across * ceil_div(patch.rows(), rows_each);
    };
    // The edges' code is slower, so their strips are shorter and start first.
    for (const Box& patch : {Box{inner.top, target.left, inner.bottom, inner.left},
                             Box{inner.top, inner.right, inner.bottom, target.right},
                             Box{target.top, target.left, inner.top, target.right},
                             Box{inner.bottom, target.left, target.bottom, target.right}})
      add_patch(patch, inner.empty() ? rows : ceil_div(rows, edge_strips_in_strip), true);
    // Some columns are cut into one strip more than the others, so that the last wave is full.
    const std::int64_t down = ceil_div(inner.rows(), rows);
    const std::int64_t across = ceil_div(inner.cols(), shape_.strip_cols());
    const std::int64_t spare = rows > shortest_strip() ? most_groups - groups - down * across : 0;
    const std::int64_t seam =
        std::min(inner.right, inner.left + (across - std::clamp<std::int64_t>(spare, 0, across)) *
                                               shape_.strip_cols());
    add_patch({inner.top, inner.left, inner.bottom, seam}, rows, false);
    add_patch({inner.top, seam, inner.bottom, inner.right},
              std::max<std::int64_t>(1, ceil_div(inner.rows(), down + 1)), false);
    start(queue, {groups, 1}, {GpuShape::lanes, 1}, launch.count);
  }

 private:
  // The cells whose steps never look past the window. If there are none, an empty box at the top.
  Box part_clear_of_edges(const Box& target, const Launch& launch) const {
    const Shape reach = rule().footprint.reach * shape_.depth;
    Box inner = target.clipped(Box::of(launch.window.shape()).grown(reach * -1));
    // A strip along a side costs the same however narrow it is, so it may as well be whole.
    if (inner.left > target.left) inner.left = target.left + shape_.strip_cols();
    if (inner.right < target.right && !inner.empty())
      inner.right = inner.left + round_down(inner.cols(), shape_.strip_cols());
    if (inner.empty() || launch.steps < shape_.depth)
      return {target.top, target.left, target.top, target.left};
    return inner;
  }

  // Tall strips waste less on their overlap, but the device needs whole waves of them.
  std::int64_t groups_for(const Box& patch, std::int64_t windows) const {
    return round_up(
        ceil_div(patch.cols(), shape_.strip_cols()) * ceil_div(patch.rows(), tallest_strip),
        ceil_div(groups_in_wave_, windows));
  }

  std::int64_t shortest_strip() const {
    return std::max<std::int64_t>(8, shape_.depth * rule().footprint.reach.rows);
  }

  std::int64_t strip_rows(const Box& patch, std::int64_t groups) const {
    const std::int64_t down =
        std::max<std::int64_t>(1, groups / ceil_div(patch.cols(), shape_.strip_cols()));
    return std::max(shortest_strip(), ceil_div(patch.rows(), down));
  }

  GpuShape shape_;
  std::int64_t groups_in_wave_;
};

}  // namespace

std::vector<std::int64_t> gpu_depths(const Rule& rule) {
  // A part that tallies takes one step.
  if (rule.is_part_with_totals())
    return fits_in_lanes(rule) ? std::vector<std::int64_t>{1} : std::vector<std::int64_t>();
  const std::int64_t likeliest = depth_for(rule);
  if (likeliest < 2) return {};

  std::vector<std::int64_t> depths{likeliest};
  for (const std::int64_t depth :
       {likeliest * 2 / 3, rule.within_fusing_limit(ceil_div(likeliest * 4, 3))}) {
    // A strip must keep more columns than it shares.
    if (depth >= 2 && depth != likeliest &&
        depth * rule.footprint.reach.cols <= GpuShape::lanes * cells_in_lane / 4)
      depths.push_back(depth);
  }
  return depths;
}

std::unique_ptr<WindowKernel> make_gpu_kernel(Context& context,
                                              const std::shared_ptr<const Rule>& rule, Shape grid,
                                              std::int64_t depth) {
  const auto make = [&](std::int64_t levels, bool tallies) {
    return std::make_unique<GpuKernel>(context, rule, grid,
                                       shape_for(context.device(), *rule, levels, tallies));
  };
  std::unique_ptr<GpuKernel> kernel = make(depth, false);
  if (!tallies_as_it_goes(*rule)) return with_tally_pass(context, rule, grid, std::move(kernel));
  kernel->tallying = make(tallied_depth(*rule, depth), true);
  return kernel;
}

}  // namespace chunkrun
