#include <fmt/format.h>

#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

// Any kernel's step, and then a pass over its cells for the totals.
class TallyKernel final : public KernelBase {
 public:
  TallyKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
              std::unique_ptr<WindowKernel> stepper, bool is_cpu)
      : KernelBase(context, rule, grid, stepper->profile(), "tally_window", 1, true,
                   definitions(*rule, item_shape(is_cpu))),
        stepper_(std::move(stepper)),
        is_cpu_(is_cpu) {}

  std::string identity() const override { return stepper_->identity(); }

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    stepper_->enqueue(queue, launch);
    if (!launch.tally) return;
    const Box& cells = launch.owned;
    const std::int64_t group_size = is_cpu_ ? 1 : 128;
    const std::int64_t across = ceil_div(cells.cols(), item_shape(is_cpu_).cols * group_size);
    common_arguments(launch).add(static_cast<cl_int>(across));
    start(queue, {across * ceil_div(cells.rows(), item_shape(is_cpu_).rows), 1}, {group_size, 1});
  }

 private:
  static Shape item_shape(bool is_cpu) { return is_cpu ? Shape{32, 4096} : Shape{128, 1}; }

  static std::string definitions(const Rule& rule, Shape item) {
    std::string text =
        fmt::format("#define ITEM_ROWS {}\n#define ITEM_COLS {}\n", item.rows, item.cols);
    for (const std::size_t field : rule.tallied_fields) {
      text += fmt::format("#define NOW{0} {1}{0}\n", field,
                          rule.footprint.fields[field].written ? "out" : "in");
    }
    return text;
  }

  std::unique_ptr<WindowKernel> stepper_;
  bool is_cpu_;
};

}  // namespace

std::unique_ptr<WindowKernel> with_tally_pass(Context& context,
                                              const std::shared_ptr<const Rule>& rule, Shape grid,
                                              std::unique_ptr<WindowKernel> stepper) {
  if (rule->totals.empty()) return stepper;
  return std::make_unique<TallyKernel>(context, rule, grid, std::move(stepper),
                                       context.device().kind == DeviceKind::cpu);
}

}  // namespace chunkrun
