#include "launch/kernel_base.hpp"

#include <kernel_templates.hpp>

#include "codegen/prelude_source.hpp"
#include "codegen/update_source.hpp"
#include "rule/tap_table.hpp"

namespace chunkrun {
namespace {

std::string build_options(const Rule& rule, const DeviceInfo& device) {
  if (rule.options.fast_math) return "-cl-mad-enable -cl-denorms-are-zero";
  return device.has_exact_float32 ? "-cl-fp32-correctly-rounded-divide-sqrt" : "";
}

}  // namespace

KernelBase::KernelBase(Context& context, std::shared_ptr<const Rule> rule, Shape grid,
                       KernelProfile profile, const char* name, std::int64_t width, bool tallies,
                       const std::string& definitions)
    : context_(context),
      rule_(std::move(rule)),
      grid_(grid),
      profile_(std::move(profile)),
      tallies_(tallies),
      tap_map_(TapTable(*rule_).map(grid)) {
  const std::string source = prelude_source(*rule_, context.device(), width) +
                             update_source(*rule_, tallies) + definitions +
                             std::string(embedded_text(kernel_templates, name));
  const std::string options = build_options(*rule_, context.device());
  kernel_ = context.make_kernel(source, options, name);
  identity_ = options + source;
}

cl::Arguments KernelBase::common_arguments(const Launch& launch) const {
  cl::Arguments arguments(kernel());
  arguments.add(static_cast<cl_int>(launch.window.rows()))
      .add(static_cast<cl_int>(launch.window.cols()));
  arguments.add(launch.window.top).add(launch.window.left).add(launch.first_step);
  arguments.add(grid_.rows).add(grid_.cols);
  for (const double param : rule_->params)
    rule_->options.type == ElementType::float64 ? arguments.add(param)
                                                : arguments.add(static_cast<float>(param));
  arguments.add(launch.pitch).add(static_cast<cl_int>(launch.steps)).add(packed(launch.owned));
  const std::vector<FieldAccess>& fields = rule_->footprint.fields;
  for (cl_mem buffer : launch.before) arguments.add(buffer);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].written) arguments.add(launch.after[i]);
  }
  if (rule_->has_taps())
    arguments.add(launch.table)
        .add(launch.table_first_step)
        .add(launch.table != nullptr ? tap_map_ : cl_ulong4{});
  if (tallies_) arguments.add(launch.tally->totals).add(launch.tally->first_word);
  return arguments;
}

cl_int4 KernelBase::packed(const Box& box) {
  return {{static_cast<cl_int>(box.top), static_cast<cl_int>(box.left),
           static_cast<cl_int>(box.bottom), static_cast<cl_int>(box.right)}};
}

double estimated_rate(const DeviceInfo& device, const Rule& rule, std::int64_t fused_steps) {
  const bool is_cpu = device.kind == DeviceKind::cpu;
  const auto cell_bytes = static_cast<double>(size_of(rule.options.type));
  const double cycles =
      static_cast<double>(device.compute_units * std::max<std::int64_t>(device.clock_mhz, 1000)) *
      1e6;
  // In one cycle of one compute unit.
  const double additions = (is_cpu ? 16 : 64) * 4 / cell_bytes;
  const double bytes = is_cpu ? 5 : 11;
  const double bytes_moved =
      static_cast<double>(bytes_per_update(rule.footprint)) / static_cast<double>(fused_steps);
  return cycles * std::min(additions / (rule.cost + 1), bytes / bytes_moved);
}

std::int64_t cpu_vector_width(const Rule& rule) {
  return 64 / size_of(rule.options.type);
}

}  // namespace chunkrun
