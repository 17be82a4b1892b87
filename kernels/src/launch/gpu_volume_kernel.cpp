#include <fmt/format.h>

#include <chunkrun/core/units.hpp>
#include <kernel_templates.hpp>

#include "codegen/gpu_source.hpp"
#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

// These were measured on an H200. They set the speed, and cannot change a result.
constexpr std::int64_t patch_cells = 4;
constexpr std::int64_t beam_line_cells = GpuShape::lanes * patch_cells;
constexpr std::int64_t most_beam_steps = 4;
// OpenCL promises this much local memory.
constexpr std::int64_t most_local_bytes = 32 * kibibyte;

// What a patch needs of one field besides its own cells.
struct Rim {
  Rim(const Rule& rule, std::size_t field) {
    for (const Read& read : rule.stages.front().reads) {
      if (read.field != field) continue;
      has_plane_above = has_plane_above || read.dy < 0;
      if (read.dx == 0 && read.dl == 0) continue;
      is_traded = true;
      is_in_every_plane = is_in_every_plane || read.dy != 0;
      has_sides = has_sides || read.dl != 0;
      has_corners = has_corners || (read.dx != 0 && read.dl != 0);
    }
  }

  bool has_plane_above = false;
  bool is_traded = false;
  bool is_in_every_plane = false;
  bool has_sides = false;
  bool has_corners = false;
};

std::vector<Rim> rims_of(const Rule& rule) {
  std::vector<Rim> rims;
  for (std::size_t field = 0; field < rule.footprint.fields.size(); ++field)
    rims.emplace_back(rule, field);
  return rims;
}

bool has_wide_planes(const Rule& rule) {
  return std::ranges::any_of(rims_of(rule), &Rim::is_in_every_plane);
}

struct BeamShape {
  std::int64_t steps = 0;
  std::int64_t patch_rows = 0;
  std::int64_t warps = 0;

  std::int64_t lines() const { return warps * patch_rows; }
  std::int64_t own_lines(const Rule& rule) const {
    return lines() - 2 * steps * rule.footprint.reach.cols;
  }
};

std::int64_t held_registers(const Rule& rule, const BeamShape& shape) {
  const std::int64_t own = shape.patch_rows * patch_cells;
  const std::int64_t with_rim = (shape.patch_rows + 2) * (patch_cells + 2);
  std::int64_t cells = 0;
  for (std::size_t field = 0; field < rule.footprint.fields.size(); ++field) {
    if (!rule.footprint.fields[field].read) continue;
    const Rim rim(rule, field);
    // Besides its levels' planes, it has the newest and one that is being loaded.
    cells +=
        shape.steps * (rim.has_plane_above ? 2 : 1) * (rim.is_in_every_plane ? with_rim : own) +
        (rim.is_traded ? with_rim : own) + own;
  }
  return cells * size_of(rule.options.type) / 4;
}

// How many levels' lines fit in local memory.
std::int64_t levels_offered(const DeviceInfo& device, const Rule& rule, const BeamShape& shape) {
  const std::int64_t traded = std::ranges::count_if(rims_of(rule), &Rim::is_traded);
  const std::int64_t lines = shape.warps * (takes_inline_ptx(device, rule) ? 2 : shape.patch_rows);
  return most_local_bytes /
         (std::max<std::int64_t>(traded, 1) * lines * beam_line_cells * size_of(rule.options.type));
}

// The widest beam that fits, unless it would share over a third of its lines.
std::optional<BeamShape> beam_shape(const DeviceInfo& device, const Rule& rule,
                                    std::int64_t steps) {
  // Any maker allows 8 warps, which leave a lane 255 registers. With 12 it has 168.
  constexpr std::int64_t most_registers_of_8 = 200;
  constexpr std::int64_t most_registers_of_12 = 164;
  std::vector<BeamShape> shapes{{steps, 4, 8}, {steps, 3, 8}, {steps, 2, 8}};
  // Wide planes make for so much code that a smaller patch is faster.
  if (has_wide_planes(rule) && takes_inline_ptx(device, rule))
    shapes.insert(shapes.begin(), {steps, 3, 12});
  for (const BeamShape& shape : shapes) {
    if (3 * shape.own_lines(rule) >= 2 * shape.lines() &&
        held_registers(rule, shape) <=
            (shape.warps == 8 ? most_registers_of_8 : most_registers_of_12) &&
        levels_offered(device, rule, shape) >= 2)
      return shape;
  }
  return std::nullopt;
}

std::string rim_definitions(const Rule& rule) {
  std::string text;
  std::string shared;
  std::int64_t slots = 0;
  for (std::size_t field = 0; field < rule.footprint.fields.size(); ++field) {
    const Rim rim(rule, field);
    text += fmt::format("#define HAS_WIDE_PLANES{} {:d}\n", field, rim.is_in_every_plane);
    if (rim.is_traded)
      shared += fmt::format(" X({}, {}, {:d}, {:d}, {:d})", field, slots++, rim.is_in_every_plane,
                            rim.has_sides, rim.has_corners);
  }
  return fmt::format("{}#define SLOTS {}\n#define FOR_EACH_SHARED(X){}\n", text, slots, shared);
}

std::int64_t line_overlap(const Rule& rule) {
  return rule.line_reach() * patch_cells;
}

class GpuVolumeKernel final : public KernelBase {
 public:
  GpuVolumeKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
                  const BeamShape& shape)
      : KernelBase(context, rule, grid,
                   {takes_inline_ptx(context.device(), *rule) ? "fused-gpu" : "fused-gpu-portable",
                    shape.steps, estimated_rate(context.device(), *rule, shape.steps),
                    rule->tallies_changes() ? 1 : shape.steps, true},
                   "fused_gpu_volume", 1, false, definitions_for(context.device(), *rule, shape)),
        shape_(shape) {}

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    const std::int64_t first_along = start_of_line();
    const std::int64_t parts = parts_from(first_along);
    const std::int64_t across = ceil_div(launch.target.cols(), shape_.own_lines(rule()));
    const std::int64_t planes = planes_in_beam(launch.target.rows(), parts * across);
    common_arguments(launch)
        .add(packed(launch.target))
        .add(static_cast<cl_int>(planes))
        .add(static_cast<cl_int>(parts))
        .add(static_cast<cl_int>(first_along))
        .add(static_cast<cl_int>(across));
    start(queue, {parts * across * ceil_div(launch.target.rows(), planes), 1},
          {GpuShape::lanes * shape_.warps, 1});
  }

 private:
  static bool line_wraps(const Rule& rule) {
    return rule.line_reach() > 0 && rule.fields_that_wrap_along_line() > 0;
  }

  static std::string definitions_for(const DeviceInfo& device, const Rule& rule,
                                     const BeamShape& shape) {
    const bool is_wide = has_wide_planes(rule);
    return fmt::format(
        "#define DEPTH {}\n#define WARPS {}\n#define ROWS {}\n#define OVERLAP {}\n"
        "#define LINE_WRAPS {:d}\n#define LAST_CELL {}\n#define SHUFFLES {:d}\n"
        "#define PERIOD {}\n#define TRADES_ONCE {:d}\n{}{}{}",
        shape.steps, shape.warps, shape.patch_rows, line_overlap(rule), line_wraps(rule),
        (rule.options.depth - 1) % patch_cells, takes_inline_ptx(device, rule), is_wide ? 3 : 2,
        !is_wide && levels_offered(device, rule, shape) >= shape.steps, rim_definitions(rule),
        embedded_text(kernel_templates, "shuffles"), gpu_lanes_source(device, rule));
  }

  // A line that ends needs no overlap there.
  std::int64_t parts_from(std::int64_t first_along) const {
    const std::int64_t overlap = line_overlap(rule());
    const std::int64_t last_end = rule().options.depth + (line_wraps(rule()) ? overlap : 0);
    return 1 + ceil_div(std::max<std::int64_t>(last_end - first_along - beam_line_cells, 0),
                        beam_line_cells - 2 * overlap);
  }

  // With an overlap before the first part too, each part writes whole sectors of memory. That
  // gains a few percent, which is less than another part would cost.
  std::int64_t start_of_line() const {
    const std::int64_t early = -line_overlap(rule());
    return line_wraps(rule()) || parts_from(early) == parts_from(0) ? early : 0;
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
  const std::int64_t wrapping = rule.fields_that_wrap_along_line();
  // Most of a beam's lanes would lie past the ends of short lines.
  const bool is_shallow =
      rule.options.kernel == KernelChoice::automatic && rule.options.depth < beam_line_cells / 2;
  if (rule.stages.size() > 1 || std::max({reach.rows, reach.cols, rule.line_reach()}) > 1 ||
      is_shallow || (wrapping > 0 && wrapping < std::ssize(rule.boundaries)) ||
      rule.is_part_with_totals())
    return {};
  std::vector<std::int64_t> depths;
  for (std::int64_t steps = rule.within_fusing_limit(most_beam_steps); steps >= 2; --steps) {
    if (beam_shape(device, rule, steps)) depths.push_back(steps);
  }
  return depths;
}

std::unique_ptr<WindowKernel> make_gpu_volume_kernel(Context& context,
                                                     const std::shared_ptr<const Rule>& rule,
                                                     Shape grid, std::int64_t depth) {
  return with_tally_pass(
      context, rule, grid,
      std::make_unique<GpuVolumeKernel>(context, rule, grid,
                                        beam_shape(context.device(), *rule, depth).value()));
}

}  // namespace chunkrun
