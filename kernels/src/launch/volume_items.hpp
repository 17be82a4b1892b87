#pragma once

#include <fmt/format.h>

#include <chunkrun/core/units.hpp>
#include <kernel_templates.hpp>

#include "launch/kernel_base.hpp"

namespace chunkrun {

/// The host's side of opencl/volumes/volume_items.cl. A CPU takes a GPU's form if it is asked for
/// that kernel.
struct VolumeItems {
  /// A GPU's work-item takes its cell in `gpu_planes` planes.
  VolumeItems(const DeviceInfo& device, const Rule& rule, std::int64_t gpu_planes)
      : planes(gpu_planes), depth(rule.options.depth) {
    if (device.kind != DeviceKind::cpu || takes_gpu_form(device, rule)) return;
    width = cpu_vector_width(rule);
    group_size = 1;
    planes = 32;
    // The lines that a few planes read then stay in a core's cache.
    lines = std::max<std::int64_t>(4, 32 * kibibyte / (depth * size_of(rule.options.type)));
  }

  std::string source() const {
    return fmt::format("#define ITEM_ROWS {}\n{}", planes,
                       embedded_text(kernel_templates, "volume_items"));
  }

  /// Sets ITEM_PARAMETERS, and returns the work-groups that cover those lines.
  std::int64_t divide(const Box& cells, cl::Arguments& arguments) const {
    const std::int64_t across =
        width == 1 ? ceil_div(cells.cols() * depth, group_size) : ceil_div(cells.cols(), lines);
    arguments.add(static_cast<cl_int>(across)).add(static_cast<cl_int>(lines));
    return across * ceil_div(cells.rows(), planes);
  }

  std::int64_t width = 1;
  std::int64_t group_size = 128;
  std::int64_t planes;
  std::int64_t lines = 1;
  std::int64_t depth;
};

}  // namespace chunkrun
