#include "launch/kernel_base.hpp"

#include <fmt/format.h>

#include <kernel_templates.hpp>

#include "codegen/prelude_source.hpp"
#include "codegen/update_source.hpp"
#include "rule/tap_table.hpp"

namespace chunkrun {

std::string build_options(const Rule& rule, const DeviceInfo& device) {
  if (rule.options.fast_math) return "-cl-mad-enable -cl-denorms-are-zero";
  return device.has_exact_float32 ? "-cl-fp32-correctly-rounded-divide-sqrt" : "";
}

KernelBase::KernelBase(Context& context, std::shared_ptr<const Rule> rule, Shape grid,
                       KernelProfile profile, const char* name, std::int64_t width, bool tallies,
                       const std::string& definitions, const char* second_name)
    : context_(context),
      rule_(std::move(rule)),
      grid_(grid),
      profile_(std::move(profile)),
      tallies_(tallies),
      takes_extras_(rule_->takes_extras()),
      tap_map_(TapTable(*rule_).map(grid)) {
  std::string source = prelude_source(*rule_, context.device(), grid, width) +
                       update_source(*rule_, tallies) + definitions +
                       std::string(embedded_text(kernel_templates, name));
  if (second_name != nullptr) source += embedded_text(kernel_templates, second_name);
  const std::string options = build_options(*rule_, context.device());
  kernel_ = context.make_kernel(source, options, name);
  identity_ = options + source;
  // A volume's rates are in lines.
  if (rule_->is_volume()) identity_ += std::to_string(rule_->options.depth);
  if (second_name != nullptr) second_kernel_ = context.make_kernel(source, options, second_name);
}

cl::Arguments KernelBase::common_arguments(const Launch& launch) const {
  cl::Arguments arguments(kernel());
  arguments.add(static_cast<cl_int>(launch.window.rows()))
      .add(static_cast<cl_int>(launch.window.cols()));
  arguments.add(launch.window.top).add(launch.window.left).add(launch.first_step);
  arguments.add(grid_.rows).add(grid_.cols);
  if (rule_->is_volume()) arguments.add(static_cast<cl_int>(rule_->options.depth));
  for (const double param : rule_->params) add_real(arguments, param, rule_->options.type);
  if (takes_extras_) {
    std::array counters = launch.counters;
    at(counters, Counter::seed) = static_cast<std::int64_t>(rule_->options.seed);
    at(counters, Counter::slice) += rule_->options.slice;
    arguments.add(launch.workspace).add(counters);
  }
  arguments.add(launch.pitch).add(static_cast<cl_int>(launch.steps)).add(packed(launch.owned));
  const std::vector<FieldAccess>& fields = rule_->footprint.fields;
  for (cl_mem buffer : launch.before) arguments.add(buffer);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].written) arguments.add(launch.after[i]);
  }
  if (rule_->takes_taps())
    arguments.add(launch.table)
        .add(launch.table_first_step)
        .add(launch.table != nullptr ? tap_map_ : cl_ulong4{});
  // A strip of a launch may own no cells, and then has no tally.
  const Tally tally = launch.tally.value_or(Tally{});
  if (tallies_) arguments.add(tally.totals).add(tally.first_word);
  return arguments;
}

void add_real(cl::Arguments& arguments, double value, ElementType type) {
  type == ElementType::float64 ? arguments.add(value) : arguments.add(static_cast<float>(value));
}

cl_int4 packed(const Box& box) {
  return {{static_cast<cl_int>(box.top), static_cast<cl_int>(box.left),
           static_cast<cl_int>(box.bottom), static_cast<cl_int>(box.right)}};
}

double estimated_rate(const DeviceInfo& device, const Rule& rule, std::int64_t fused_steps) {
  return estimated_rate(
      device, rule.options.type,
      rule.cost + (rule.cost + 1) * static_cast<double>(rule.options.depth - 1),
      static_cast<double>(bytes_per_update(rule.footprint)) / static_cast<double>(fused_steps));
}

double estimated_rate(const DeviceInfo& device, ElementType type, double cost, double bytes_moved) {
  const bool is_cpu = device.kind == DeviceKind::cpu;
  const auto cell_bytes = static_cast<double>(size_of(type));
  const double cycles =
      static_cast<double>(device.compute_units * std::max<std::int64_t>(device.clock_mhz, 1000)) *
      1e6;
  // In one cycle of one compute unit.
  const double additions = (is_cpu ? 16 : 64) * 4 / cell_bytes;
  const double bytes = is_cpu ? 5 : 11;
  return cycles * std::min(additions / (cost + 1), bytes / bytes_moved);
}

bool takes_gpu_form(const DeviceInfo& device, const Rule& rule) {
  const KernelChoice choice = rule.options.kernel;
  return choice == KernelChoice::automatic
             ? device.kind != DeviceKind::cpu
             : choice == KernelChoice::fused_gpu || choice == KernelChoice::fused_gpu_portable;
}

bool takes_inline_ptx(const DeviceInfo& device, const Rule& rule) {
  return device.nvidia_capability >= 30 && rule.options.kernel != KernelChoice::fused_gpu_portable;
}

std::string gpu_lanes_source(const DeviceInfo& device, const Rule& rule) {
  return fmt::format("#define INLINE_PTX {:d}\n{}", takes_inline_ptx(device, rule),
                     embedded_text(kernel_templates, "gpu_lanes"));
}

std::string volume_stage_definitions(const Rule& rule, std::size_t index) {
  const Rule::Stage& stage = rule.stages[index];
  return fmt::format(
      "#define STAGE {}\n#define STAGE_REACH_Y {}\n#define STAGE_REACH_X {}\n"
      "#define STAGE_REACH_L {}\n#define TAKES_TAPS {:d}\n#define FILLS_PLANE {:d}\n{}",
      index, stage.reach.rows, stage.reach.cols, stage.line_reach(),
      rule.has_taps() && index + 1 == rule.stages.size(),
      rule.assigns_planes(stage) && rule.totals.empty(),
      embedded_text(kernel_templates, "stand_in"));
}

std::int64_t cpu_vector_width(const Rule& rule) {
  return 64 / size_of(rule.options.type);
}

}  // namespace chunkrun
