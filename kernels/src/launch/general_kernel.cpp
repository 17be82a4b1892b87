#include <fmt/format.h>

#include <kernel_templates.hpp>

#include "launch/kernel_base.hpp"
#include "launch/volume_items.hpp"

namespace chunkrun {
namespace {

struct WorkShape {
  std::int64_t width;
  Shape item;
  std::int64_t group_size;
  bool tallies = false;
};

// A part that has totals tallies them at every launch.
bool tallies_its_results(const DeviceInfo& device, const Rule& rule) {
  return device.kind == DeviceKind::cpu && rule.is_part_with_totals() && !rule.is_volume();
}

WorkShape work_shape(const DeviceInfo& device, const Rule& rule, const Rule::Stage& stage) {
  if (device.kind == DeviceKind::cpu)
    return {cpu_vector_width(rule), {32, 4096}, 1, tallies_its_results(device, rule)};
  // A long stencil has loads enough in one row, and unrolling it would slow the compiler.
  return {1, {stage.nodes.size() < 200 ? 4 : 1, 1}, 128};
}

std::string definitions(const Rule& rule, std::size_t stage, const WorkShape& shape) {
  const Shape reach = rule.stages[stage].reach;
  std::string text;
  for (const std::size_t field : rule.tallied_fields) {
    text += fmt::format(
        fmt::runtime(rule.stages[stage].assigns(field) ? "#define NOW{0} result{0}\n"
                                                       : "#define NOW{0} UNCHANGED({0})\n"),
        field);
  }
  const auto is_plane = [&](const auto& use) { return rule.is_plane(use.field); };
  const bool has_plane = rule.assigns_planes(rule.stages[stage]);
  // A part that tallies its own planes keeps to the window, and has no other reader.
  text += fmt::format(
      "#define FILLS_PLANE {:d}\n#define STORES_RESULTS {:d}\n#define READS_PLANES {:d}\n",
      has_plane && rule.totals.empty(), !(has_plane && shape.tallies),
      std::ranges::any_of(rule.stages[stage].reads, is_plane));
  return text +
         fmt::format(
             "#define STAGE {}\n#define STAGE_REACH_Y {}\n#define STAGE_REACH_X {}\n"
             "#define TAKES_TAPS {:d}\n#define FEW_ROWS {:d}\n"
             "#define ITEM_ROWS {}\n#define ITEM_COLS {}\n",
             stage, reach.rows, reach.cols, rule.has_taps() && stage + 1 == rule.stages.size(),
             rule.framing.has_few_rows, shape.item.rows, shape.item.cols) +
         std::string(embedded_text(kernel_templates, "stand_in"));
}

class StageKernel final : public KernelBase {
 public:
  StageKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
              std::size_t stage, WorkShape shape)
      : KernelBase(context, rule, grid,
                   {"general", 1, estimated_rate(context.device(), *rule, 1), 1, true},
                   rule->framing.packed_cols > 0 ? "packed" : "general", shape.width, shape.tallies,
                   definitions(*rule, stage, shape)),
        shape_(shape) {}

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    Box target = launch.target;
    if (rule().framing.packed_cols > 0) {
      common_arguments(launch).add(packed(target));
      return start(queue, {ceil_div(target.cells(), shape_.item.cols * shape_.group_size), 1},
                   {shape_.group_size, 1});
    }
    target.left = aligned_down(target.left, pitch_multiple);
    const std::int64_t across = ceil_div(target.cols(), shape_.item.cols * shape_.group_size);
    common_arguments(launch).add(packed(target)).add(static_cast<cl_int>(across));
    // One axis holds all the groups, since NVIDIA allows only 65535 along the second.
    start(queue, {across * ceil_div(target.rows(), shape_.item.rows), 1}, {shape_.group_size, 1},
          launch.count);
  }

 private:
  WorkShape shape_;
};

class VolumeStageKernel final : public KernelBase {
 public:
  VolumeStageKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
                    std::size_t stage, const VolumeItems& items)
      : KernelBase(context, rule, grid,
                   {"general", 1, estimated_rate(context.device(), *rule, 1), 1, true},
                   "general_volume", items.width, false,
                   own_definitions(*rule, stage) + items.source()),
        items_(items) {}

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    cl::Arguments arguments = common_arguments(launch);
    arguments.add(packed(launch.target));
    start(queue, {items_.divide(launch.target, arguments), 1}, {items_.group_size, 1});
  }

 private:
  static std::string own_definitions(const Rule& rule, std::size_t index) {
    const Rule::Stage& stage = rule.stages[index];
    constexpr std::size_t few_reads = 64;
    return fmt::format(
        "#define IS_SMALL {:d}\n{}",
        stage.reads.size() <= few_reads && stage.line_reach() < cpu_vector_width(rule),
        volume_stage_definitions(rule, index));
  }

  VolumeItems items_;
};

std::unique_ptr<WindowKernel> kernel_of_stage(Context& context,
                                              const std::shared_ptr<const Rule>& rule, Shape grid,
                                              std::size_t stage) {
  if (rule->is_volume() && takes_gpu_form(context.device(), *rule)) {
    if (auto kernel = make_streaming_volume_kernel(context, rule, grid, stage))
      return with_leapfrog(*rule, std::move(kernel));
  }
  if (rule->is_volume())
    return std::make_unique<VolumeStageKernel>(context, rule, grid, stage,
                                               VolumeItems(context.device(), *rule, 4));
  return std::make_unique<StageKernel>(context, rule, grid, stage,
                                       work_shape(context.device(), *rule, rule->stages[stage]));
}

// A launch for each stage, on as many cells as the later stages will read.
class GeneralKernel final : public CompoundKernel {
 public:
  GeneralKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid)
      : rule_(rule) {
    for (std::size_t stage = 0; stage < rule->stages.size(); ++stage)
      stages_.push_back(kernel_of_stage(context, rule, grid, stage));
  }

  KernelProfile profile() const override {
    KernelProfile profile = stages_.front()->profile();
    profile.keeps_to_target_rows = stages_.size() == 1;
    return profile;
  }

  std::string identity() const override { return stages_.front()->identity(); }

  void enqueue_paced(cl_command_queue queue, const Launch& launch, Pacer& pacer) override {
    std::vector<cl_mem> latest(launch.before.begin(), launch.before.end());
    Shape reach_left = rule_->footprint.reach;
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      const Rule::Stage& stage = rule_->stages[index];
      reach_left = {reach_left.rows - stage.reach.rows, reach_left.cols - stage.reach.cols};
      // A field's versions alternate between two buffers, so as to end in `after`.
      std::vector<cl_mem> results(latest.size());
      for (const auto& [field, value] : stage.assignments) {
        const bool is_even = (rule_->writes(field) - rule_->writes(field, index + 1)) % 2 == 0;
        results[field] = is_even ? launch.after[field] : launch.spare[field];
      }
      Launch part = launch;
      // A plane may reach past the window, and is the work of one stage.
      if (index + 1 < stages_.size())
        part.target = launch.target.grown(reach_left).clipped(Box::of(launch.window.shape()));
      part.before = latest;
      part.after = results;
      pacer.enqueue(*stages_[index], queue, part);
      for (const auto& [field, value] : stage.assignments) latest[field] = results[field];
    }
  }

 private:
  std::shared_ptr<const Rule> rule_;
  std::vector<std::unique_ptr<WindowKernel>> stages_;
};

}  // namespace

std::unique_ptr<WindowKernel> make_general_kernel(Context& context,
                                                  const std::shared_ptr<const Rule>& rule,
                                                  Shape grid) {
  auto kernel = std::make_unique<GeneralKernel>(context, rule, grid);
  if (tallies_its_results(context.device(), *rule)) return kernel;
  return with_tally_pass(context, rule, grid, std::move(kernel));
}

}  // namespace chunkrun
