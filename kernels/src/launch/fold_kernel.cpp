#include "launch/fold_kernel.hpp"

#include <fmt/format.h>

#include <kernel_templates.hpp>

#include "codegen/prelude_source.hpp"
#include "launch/kernel_base.hpp"

namespace chunkrun {

FoldKernel::FoldKernel(Context& context, const Rule& rule, const FoldPass& like)
    : context_(context), type_(rule.options.type) {
  const DeviceInfo& device = context.device();
  const bool is_cpu = device.kind == DeviceKind::cpu;
  // Either way, the rows that a work-group reads stay in its cache from one term to the next.
  item_ = is_cpu ? Shape{128, 512} : Shape{4, 1};
  group_ = is_cpu ? Shape{1, 1} : Shape{8, 32};
  const std::string source = fmt::format(
      "{}{}#define KIND {}\n#define SKIPS_NANS {:d}\n"
      "#define ITEM_ROWS {}\n#define ITEM_COLS {}\n#define GROUP_COLS {}\n{}",
      vectors_source(rule.options, device, is_cpu ? cpu_vector_width(rule) : 1),
      embedded_text(kernel_templates, "arithmetic"), static_cast<int>(like.kind), like.skips_nans,
      item_.rows, item_.cols, group_.cols, embedded_text(kernel_templates, "fold"));
  kernel_ = context.make_kernel(source, build_options(rule, device), "fold");
}

void FoldKernel::enqueue(cl_command_queue queue, const FoldPass& pass, Box cells,
                         const Launch& launch) const {
  cl::Arguments arguments(kernel_.get());
  const auto add_planes = [&](const std::vector<std::size_t>& planes) {
    for (std::size_t i = 0; i < 3; ++i)
      arguments.add(i < planes.size() ? launch.scratch[planes[i]] : nullptr);
    arguments.add(static_cast<cl_int>(planes.size()));
  };
  arguments.add(launch.workspace).add(pass.first_word);
  for (const FoldPass::Source& source : pass.sources) {
    add_planes(source.planes);
    add_real(arguments.add(static_cast<cl_int>(source.terms)), static_cast<double>(source.cells),
             type_);
  }
  add_planes(pass.results);
  add_real(arguments, pass.number, type_);
  cells.left = round_down(cells.left, pitch_multiple);
  const std::int64_t across = ceil_div(cells.cols(), item_.cols * group_.cols);
  const std::int64_t down =
      ceil_div(round_up(cells.rows(), pass.row_stride), item_.rows * group_.rows);
  arguments.add(launch.pitch).add(packed(cells));
  arguments.add(static_cast<cl_int>(pass.row_stride)).add(static_cast<cl_int>(across));
  context_.launch(queue, kernel_.get(), {across * down, 1}, {group_.cells(), 1});
}

double FoldKernel::cells_per_second(const FoldPass& pass) const {
  const auto planes = std::ssize(pass.sources[0].planes) + std::ssize(pass.results);
  return estimated_rate(context_.device(), type_, cost_of(pass),
                        static_cast<double>(planes * size_of(type_)));
}

Shape FoldKernel::grain(const FoldPass& pass, std::int64_t cols) const {
  const Shape group{item_.rows * group_.rows, item_.cols * group_.cols};
  const std::int64_t units = context_.device().compute_units;
  return {round_up(group.rows * ceil_div(units, ceil_div(cols, group.cols)), pass.row_stride),
          group.cols * units};
}

double cost_of(const FoldPass& pass) {
  const auto terms = static_cast<double>(pass.sources[0].terms + pass.sources[1].terms);
  if (pass.kind >= FoldPass::Kind::median) return 100 * terms;
  return (pass.kind == FoldPass::Kind::moments ? 10 : 2) * terms;
}

}  // namespace chunkrun
