#include "operator/stencil_operator.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>

#include "launch/kernel_base.hpp"
#include "operator/pass_kernel.hpp"
#include "rule/framing.hpp"
#include "rule/result_types.hpp"
#include "rule/tap_table.hpp"
#include "rule/total_readers.hpp"
#include "rule/uniform_regions.hpp"

namespace chunkrun {
namespace {

// Runs a kernel for one slice on all the slices in a window, in one launch.
class SliceKernel final : public WindowKernel {
 public:
  SliceKernel(std::unique_ptr<WindowKernel> kernel, std::int64_t rows)
      : kernel_(std::move(kernel)), rows_(rows) {}

  KernelProfile profile() const override {
    KernelProfile profile = kernel_->profile();
    profile.keeps_to_target_rows = false;
    profile.column_grain = 0;
    return profile;
  }

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    Launch slices = launch;
    slices.window = slices.target = slices.owned = Box::of({rows_, launch.window.cols()});
    slices.count = ceil_div(launch.window.rows(), rows_);
    at(slices.counters, Counter::slice) = launch.window.top / rows_;
    kernel_->enqueue(queue, slices);
  }

 private:
  std::unique_ptr<WindowKernel> kernel_;
  std::int64_t rows_;
};

class StencilOperator final : public TileOperator {
 public:
  explicit StencilOperator(std::shared_ptr<const Rule> rule)
      : rule_(std::move(rule)),
        test_(*rule_),
        table_(*rule_),
        recorder_(*rule_),
        meetings_(*rule_) {}

  Footprint footprint() const override { return outer_footprint(*rule_); }
  const StopTest* stop_test() const override {
    return rule_->tested_totals.empty() ? nullptr : &test_;
  }
  const Recorder* recorder() const override {
    return rule_->options.records.empty() ? nullptr : &recorder_;
  }
  const Meetings* meetings() const override {
    return rule_->meetings.empty() ? nullptr : &meetings_;
  }
  std::span<const std::uint64_t> constants() const override {
    return rule_->constants ? *rule_->constants : std::span<const std::uint64_t>();
  }
  const StepTable* step_table() const override { return rule_->has_taps() ? &table_ : nullptr; }
  std::vector<std::string> warnings() const override { return rule_->program->warnings; }

  bool keeps_uniform(std::span<const std::uint64_t> bits, bool at_edge) const override {
    return chunkrun::keeps_uniform(*rule_, bits, at_edge || rule_->options.slice_rows > 0);
  }

  std::vector<ElementType> result_types(std::span<const ElementType> held) const override {
    return result_types_of(*rule_, held);
  }

  bool is_same_as(const TileOperator& other) const override {
    const auto* stencil = dynamic_cast<const StencilOperator*>(&other);
    return stencil != nullptr && !rule_->key.empty() &&
           (stencil->rule_ == rule_ || stencil->rule_->key == rule_->key);
  }

  std::shared_ptr<const TileOperator> fitted_to(Shape grid, Shape tile) const override {
    std::optional<Rule> rule = framed(*rule_, grid, tile);
    return rule ? std::make_shared<StencilOperator>(std::make_shared<Rule>(std::move(*rule)))
                : nullptr;
  }

  std::unique_ptr<WindowKernel> compile(Context& context, Shape grid,
                                        std::int64_t longest_visit) const override {
    require_support(context.device(),
                    {rule_->options.type, rule_->tallied_words > 0 || meetings() != nullptr});
    table_.check(grid);
    return compile_shape(context, grid, longest_visit, 0);
  }

  std::unique_ptr<WindowKernel> compile_rival(Context& context, Shape grid,
                                              std::int64_t longest_visit,
                                              std::size_t index) const override {
    return compile_shape(context, grid, longest_visit, index + 1);
  }

 private:
  std::unique_ptr<WindowKernel> compile_shape(Context& context, Shape grid,
                                              std::int64_t longest_visit, std::size_t index) const {
    const std::int64_t rows = rule_->options.slice_rows;
    if (rows == 0) return compile_for(context, grid, longest_visit, index);
    std::unique_ptr<WindowKernel> kernel =
        compile_for(context, {rows, grid.cols}, longest_visit, index);
    return kernel ? std::make_unique<SliceKernel>(std::move(kernel), rows) : nullptr;
  }

  std::unique_ptr<WindowKernel> compile_for(Context& context, Shape grid,
                                            std::int64_t longest_visit, std::size_t index) const {
    std::unique_ptr<WindowKernel> kernel;
    if (rule_->passes.empty()) {
      kernel = make_stage_kernel(context, rule_, grid, longest_visit, index);
    } else if (index == 0) {
      kernel = with_tally_pass(context, rule_, grid, make_pass_kernel(context, rule_, grid));
    }
    return kernel ? with_record_passes(context, rule_, grid, std::move(kernel)) : nullptr;
  }

  std::shared_ptr<const Rule> rule_;
  ConditionTest test_;
  TapTable table_;
  RecordTaker recorder_;
  StepMeetings meetings_;
};

}  // namespace

BoundOperator make_operator(std::shared_ptr<const Rule> rule) {
  std::vector<std::string> fields = rule->field_names;
  return {std::make_shared<StencilOperator>(std::move(rule)), std::move(fields)};
}

}  // namespace chunkrun
