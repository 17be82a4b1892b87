#include "launch/tally_kernel.hpp"

#include <fmt/format.h>

#include "launch/volume_items.hpp"

namespace chunkrun {
namespace {

bool is_cpu(const Context& context) {
  return context.device().kind == DeviceKind::cpu;
}

Shape item_shape(bool on_cpu) {
  return on_cpu ? Shape{32, 4096} : Shape{64, 1};
}

VolumeItems volume_items(const Context& context, const Rule& rule) {
  return {context.device(), rule, 64};
}

std::int64_t tally_width(const Context& context, const Rule& rule) {
  if (rule.is_volume()) return volume_items(context, rule).width;
  return is_cpu(context) ? cpu_vector_width(rule) : 1;
}

std::string tally_definitions(const Context& context, const Rule& rule) {
  const Shape item = item_shape(is_cpu(context));
  std::string text = rule.is_volume() ? volume_items(context, rule).source()
                                      : fmt::format("#define ITEM_ROWS {}\n#define ITEM_COLS {}\n",
                                                    item.rows, item.cols);
  for (const std::size_t field : rule.tallied_fields) {
    text += fmt::format("#define NOW{0} {1}{0}\n", field,
                        rule.footprint.fields[field].written ? "out" : "in");
  }
  return text;
}

class StepsThenTally final : public CompoundKernel {
 public:
  StepsThenTally(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
                 std::unique_ptr<WindowKernel> stepper)
      : stepper_(std::move(stepper)), tally_(context, rule, grid, false) {}

  KernelProfile profile() const override { return stepper_->profile(); }
  std::string identity() const override { return stepper_->identity(); }

  void enqueue_paced(cl_command_queue queue, const Launch& launch, Pacer& pacer) override {
    pacer.enqueue(*stepper_, queue, launch);
    if (launch.tally) tally_.enqueue(queue, launch);
  }

 private:
  std::unique_ptr<WindowKernel> stepper_;
  TallyKernel tally_;
};

}  // namespace

TallyKernel::TallyKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
                         bool settles)
    : KernelBase(context, rule, grid, {"tally", 1, estimated_rate(context.device(), *rule, 1)},
                 rule->is_volume() ? "tally_volume" : "tally_window", tally_width(context, *rule),
                 true, tally_definitions(context, *rule), settles ? "settle" : nullptr) {}

void TallyKernel::enqueue(cl_command_queue queue, const Launch& launch) {
  if (rule().is_volume()) {
    if (launch.owned.empty()) return;
    const VolumeItems items = volume_items(context(), rule());
    cl::Arguments arguments = common_arguments(launch);
    return start(queue, {items.divide(launch.owned, arguments), 1}, {items.group_size, 1});
  }
  const bool on_cpu = is_cpu(context());
  Box cells = launch.owned;
  if (on_cpu) cells.left = round_down(cells.left, cpu_vector_width(rule()));
  const Shape item = item_shape(on_cpu);
  const std::int64_t group_size = on_cpu ? 1 : 128;
  const std::int64_t across = ceil_div(cells.cols(), item.cols * group_size);
  common_arguments(launch).add(static_cast<cl_int>(across));
  start(queue, {across * ceil_div(cells.rows(), item.rows), 1}, {group_size, 1});
}

void TallyKernel::settle(cl_command_queue queue, const Tally& words) const {
  cl::Arguments(second_kernel()).add(words.totals).add(words.first_word);
  context().launch(queue, second_kernel(), {1, 1}, {1, 1});
}

std::unique_ptr<WindowKernel> with_tally_pass(Context& context,
                                              const std::shared_ptr<const Rule>& rule, Shape grid,
                                              std::unique_ptr<WindowKernel> stepper) {
  if (rule->totals.empty()) return stepper;
  return std::make_unique<StepsThenTally>(context, rule, grid, std::move(stepper));
}

}  // namespace chunkrun
