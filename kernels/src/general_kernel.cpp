#include <fmt/core.h>

#include "kernel_base.hpp"

namespace chunkrun {
namespace {

struct WorkShape {
  std::int64_t width;
  Shape item;
  std::int64_t group_size;
};

WorkShape work_shape(const DeviceInfo& device, const Rule& rule) {
  if (device.kind == DeviceKind::cpu) return {cpu_vector_width(rule), {32, 4096}, 1};
  // A long stencil has loads enough in one row, and unrolling it would slow the compiler.
  return {1, {rule.nodes.size() < 200 ? 4 : 1, 1}, 128};
}

class GeneralKernel final : public KernelBase {
 public:
  GeneralKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
                WorkShape shape)
      : KernelBase(context, rule, grid, {"general", 1, estimated_rate(context.device(), *rule, 1)},
                   "general", shape.width, false,
                   fmt::format("#define ITEM_ROWS {}\n#define ITEM_COLS {}\n", shape.item.rows,
                               shape.item.cols)),
        shape_(shape) {}

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    Box target = launch.target;
    target.left = round_down(target.left, pitch_multiple);
    const std::int64_t across = ceil_div(target.cols(), shape_.item.cols * shape_.group_size);
    common_arguments(launch).add(packed(target)).add(static_cast<cl_int>(across));
    // One axis holds all the groups, since NVIDIA allows only 65535 along the second.
    cl::launch(queue, kernel(), {across * ceil_div(target.rows(), shape_.item.rows), 1},
               {shape_.group_size, 1});
  }

 private:
  WorkShape shape_;
};

}  // namespace

std::unique_ptr<WindowKernel> make_general_kernel(Context& context,
                                                  const std::shared_ptr<const Rule>& rule,
                                                  Shape grid) {
  return with_tally_pass(
      context, rule, grid,
      std::make_unique<GeneralKernel>(context, rule, grid, work_shape(context.device(), *rule)));
}

}  // namespace chunkrun
