// Chooses among the kernels that run a rule's own stages.
#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

KernelChoice choice_for(const Rule& rule, const DeviceInfo& device, std::int64_t longest_visit) {
  if (rule.options.kernel != KernelChoice::automatic) return rule.options.kernel;
  // Much of a small slice or of a volume is near an edge, where the CPU's general kernel is slow.
  const bool has_many_edges =
      device.kind == DeviceKind::cpu && (rule.options.slice_rows > 0 || rule.is_volume());
  // A GPU's fused kernel tallies without another trip through memory.
  const bool gains_by_tally = device.kind != DeviceKind::cpu && rule.is_part_with_totals();
  if (longest_visit < 2 && !has_many_edges && !gains_by_tally) return KernelChoice::general;
  return device.kind == DeviceKind::cpu ? KernelChoice::fused_cpu : KernelChoice::fused_gpu;
}

// The fused kernels hold only the cells within reach, so they cannot follow a second reflection.
bool reflects_only_once(const Rule& rule, Shape grid) {
  const Footprint& footprint = rule.footprint;
  return (footprint.wraps_rows || grid.rows > footprint.reach.rows) &&
         (footprint.wraps_cols || grid.cols > footprint.reach.cols) &&
         footprint.depth > rule.line_reach();
}

struct FusedKernel {
  std::vector<std::int64_t> depths;
  decltype(&make_cpu_kernel) make = nullptr;
};

FusedKernel fused_kernel_for(const Rule& rule, Shape grid, const DeviceInfo& device,
                             KernelChoice choice, std::int64_t longest_visit) {
  if (choice == KernelChoice::general || !reflects_only_once(rule, grid) ||
      rule.framing.needs_general_kernel || rule.has_row_seams || rule.has_col_seams)
    return {};
  const bool is_cpu = choice == KernelChoice::fused_cpu;
  if (!rule.is_volume())
    return is_cpu ? FusedKernel{cpu_depths(rule), make_cpu_kernel}
                  : FusedKernel{gpu_depths(rule), make_gpu_kernel};
  return is_cpu ? FusedKernel{cpu_volume_depths(rule, longest_visit), make_cpu_volume_kernel}
                : FusedKernel{gpu_volume_depths(rule, device), make_gpu_volume_kernel};
}

}  // namespace

// The fused depths come first, and then the general kernel unless the caller has ruled it out.
std::unique_ptr<WindowKernel> make_stage_kernel(Context& context,
                                                const std::shared_ptr<const Rule>& rule, Shape grid,
                                                std::int64_t longest_visit, std::size_t index) {
  const KernelChoice choice = choice_for(*rule, context.device(), longest_visit);
  const auto [depths, make_fused] =
      fused_kernel_for(*rule, grid, context.device(), choice, longest_visit);
  if (index < depths.size()) return make_fused(context, rule, grid, depths[index]);
  const bool may_be_general = depths.empty() || rule->options.kernel == KernelChoice::automatic;
  return index == depths.size() && may_be_general ? make_general_kernel(context, rule, grid)
                                                  : nullptr;
}

}  // namespace chunkrun
