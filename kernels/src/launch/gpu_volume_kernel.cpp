#include <fmt/format.h>

#include <chunkrun/core/units.hpp>
#include <kernel_templates.hpp>

#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

// These follow a kernel that was tuned by hand on an H100. They set the speed, and cannot change a
// result.
constexpr std::int64_t patch_rows = 2;
constexpr std::int64_t patch_cells = 4;
constexpr std::int64_t beam_line_cells = 32 * patch_cells;
constexpr std::int64_t most_beam_steps = 4;
// OpenCL promises this much local memory.
constexpr std::int64_t most_local_bytes = 32 * kibibyte;

bool wraps_along_line(const Boundary& sides) {
  return sides.front.mode == EdgeMode::wrap;
}

// What a patch needs of one field from the other lanes.
struct Rim {
  Rim(const Rule::Stage& stage, std::size_t field) {
    for (const Read& read : stage.reads) {
      if (read.field != field || (read.dx == 0 && read.dl == 0)) continue;
      is_needed = true;
      is_in_every_plane = is_in_every_plane || read.dy != 0;
      has_sides = has_sides || read.dl != 0;
      has_corners = has_corners || (read.dx != 0 && read.dl != 0);
    }
  }

  bool is_needed = false;
  bool is_in_every_plane = false;
  bool has_sides = false;
  bool has_corners = false;
};

struct BeamShape {
  BeamShape(const Rule& rule, std::int64_t fused, bool is_nvidia) : steps(fused) {
    std::int64_t slots = 0;
    std::int64_t registers = 0;
    for (std::size_t field = 0; field < rule.footprint.fields.size(); ++field) {
      if (!rule.footprint.fields[field].read) continue;
      const Rim rim(rule.stages.front(), field);
      const std::int64_t patch =
          rim.is_in_every_plane ? (patch_rows + 2) * (patch_cells + 2) : patch_rows * patch_cells;
      registers += 2 * steps * patch * size_of(rule.options.type) / 4;
      if (rim.is_needed)
        shared_fields += fmt::format(" X({}, {}, {:d}, {:d}, {:d})", field, slots++,
                                     rim.is_in_every_plane, rim.has_sides, rim.has_corners);
    }
    shared_fields += fmt::format("\n#define SLOTS {}\n", slots);
    const std::int64_t warp_bytes = 2 * std::max<std::int64_t>(slots, 1) * patch_rows *
                                    beam_line_cells * size_of(rule.options.type);
    // A group of 16 warps leaves a lane 128 registers, and one of 8 twice as many. Other makers
    // allow only 8.
    warps = std::min<std::int64_t>(is_nvidia && registers <= 64 ? 16 : 8,
                                   most_local_bytes / warp_bytes);
    own_lines = warps * patch_rows - 2 * steps * rule.footprint.reach.cols;
    is_worthwhile = registers <= 144 && 3 * own_lines >= 2 * warps * patch_rows && own_lines > 0;
  }

  std::int64_t steps;
  std::int64_t warps = 0;
  std::int64_t own_lines = 0;
  bool is_worthwhile = false;
  std::string shared_fields;
};

bool is_nvidia(const DeviceInfo& device) {
  return device.nvidia_capability >= 30;
}

bool shuffles(const DeviceInfo& device, const Rule& rule) {
  return is_nvidia(device) && rule.options.kernel != KernelChoice::fused_gpu_portable;
}

std::int64_t line_overlap(const Rule& rule) {
  return rule.line_reach() * patch_cells;
}

class GpuVolumeKernel final : public KernelBase {
 public:
  GpuVolumeKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
                  const BeamShape& shape)
      : KernelBase(context, rule, grid,
                   {shuffles(context.device(), *rule) ? "fused-gpu" : "fused-gpu-portable",
                    shape.steps, estimated_rate(context.device(), *rule, shape.steps),
                    rule->tallies_changes() ? 1 : shape.steps, true},
                   "fused_gpu_volume", 1, false, definitions_for(context.device(), *rule, shape)),
        shape_(shape) {}

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    const std::int64_t overlap = line_overlap(rule());
    const std::int64_t length = rule().options.depth - (line_wraps(rule()) ? 0 : 2 * overlap);
    const std::int64_t parts =
        ceil_div(std::max<std::int64_t>(length, 1), beam_line_cells - 2 * overlap);
    const std::int64_t across = ceil_div(launch.target.cols(), shape_.own_lines);
    const std::int64_t planes = planes_in_beam(launch.target.rows(), parts * across);
    common_arguments(launch)
        .add(packed(launch.target))
        .add(static_cast<cl_int>(planes))
        .add(static_cast<cl_int>(parts))
        .add(static_cast<cl_int>(across));
    start(queue, {parts * across * ceil_div(launch.target.rows(), planes), 1},
          {32 * shape_.warps, 1});
  }

 private:
  static bool line_wraps(const Rule& rule) {
    return rule.line_reach() > 0 && wraps_along_line(rule.boundaries.front());
  }

  static std::string definitions_for(const DeviceInfo& device, const Rule& rule,
                                     const BeamShape& shape) {
    return fmt::format(
        "#define DEPTH {}\n#define WARPS {}\n#define ROWS {}\n#define CELLS {}\n#define OVERLAP "
        "{}\n#define LINE_WRAPS {:d}\n"
        "#define ALIGNED {:d}\n#define SHUFFLES {:d}\n#define FOR_EACH_SHARED(X){}{}",
        shape.steps, shape.warps, patch_rows, patch_cells, line_overlap(rule), line_wraps(rule),
        rule.options.depth % patch_cells == 0, shuffles(device, rule), shape.shared_fields,
        embedded_text(kernel_templates, "shuffles"));
  }

  // Long beams waste less on their overlap, but the device needs whole waves of them.
  std::int64_t planes_in_beam(std::int64_t planes, std::int64_t beams_in_plane) const {
    const std::int64_t in_wave = context().device().compute_units;
    const auto cost = [&](std::int64_t length) {
      return ceil_div(beams_in_plane * ceil_div(planes, length), in_wave) *
             (length + 2 * shape_.steps + 2);
    };
    std::int64_t best = planes;
    for (std::int64_t cuts = 2; cuts <= std::min(planes, in_wave); ++cuts) {
      if (cost(ceil_div(planes, cuts)) < cost(best)) best = ceil_div(planes, cuts);
    }
    return best;
  }

  BeamShape shape_;
};

}  // namespace

std::vector<std::int64_t> gpu_volume_depths(const Rule& rule, const DeviceInfo& device) {
  const Shape reach = rule.footprint.reach;
  const auto wrapping = std::ranges::count_if(rule.boundaries, wraps_along_line);
  // Most of a beam's lanes would lie past the ends of short lines.
  const bool is_shallow =
      rule.options.kernel == KernelChoice::automatic && rule.options.depth < beam_line_cells / 2;
  if (rule.stages.size() > 1 || std::max({reach.rows, reach.cols, rule.line_reach()}) > 1 ||
      is_shallow || (wrapping > 0 && wrapping < std::ssize(rule.boundaries)) ||
      rule.is_part_with_totals())
    return {};
  std::vector<std::int64_t> depths;
  for (std::int64_t steps = rule.within_fusing_limit(most_beam_steps); steps >= 2; --steps) {
    if (BeamShape(rule, steps, is_nvidia(device)).is_worthwhile) depths.push_back(steps);
  }
  return depths;
}

std::unique_ptr<WindowKernel> make_gpu_volume_kernel(Context& context,
                                                     const std::shared_ptr<const Rule>& rule,
                                                     Shape grid, std::int64_t depth) {
  return with_tally_pass(
      context, rule, grid,
      std::make_unique<GpuVolumeKernel>(context, rule, grid,
                                        BeamShape(*rule, depth, is_nvidia(context.device()))));
}

}  // namespace chunkrun
