#include "operator/fold_kernel.hpp"

#include <fmt/format.h>

#include <kernel_templates.hpp>

#include "codegen/prelude_source.hpp"
#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

using Kind = FoldPass::Kind;
using Walk = FoldKernel::Walk;

// The cells that a work-item holds at once. These were measured on an H100, and set only the speed.
std::int64_t cells_at_once(const FoldKernel::Key& key, bool is_cpu) {
  if (key.kind >= Kind::median) return 1;
  if (key.walk == Walk::listed) return key.kind == Kind::moments ? 2 : is_cpu ? 8 : 4;
  // A CPU slides only to try a GPU's code, and would take long to compile many.
  if (is_cpu) return 3;
  return key.walk == Walk::staged ? 13 : key.kind == Kind::moments ? 8 : 12;
}

}  // namespace

FoldKernel::Key FoldKernel::key_of(const FoldPass& pass, bool slides) {
  const bool is_line = pass.step != Shape{};
  return {.kind = pass.kind,
          .skips_nans = pass.skips_nans,
          .has_few_even_parts = pass.kind == Kind::moments && is_line && !pass.skips_nans,
          .walk = !slides || !is_line        ? Walk::listed
                  : pass.step == Shape{0, 1} ? Walk::staged
                                             : Walk::sliding};
}

FoldKernel::FoldKernel(Context& context, const Rule& rule, const Key& key)
    : context_(context), type_(rule.options.type), walk_(key.walk) {
  const DeviceInfo& device = context.device();
  const bool is_cpu = device.kind == DeviceKind::cpu;
  const bool is_listed = walk_ == Walk::listed;
  const std::int64_t cells = cells_at_once(key, is_cpu);
  // In each, the cells that a work-group reads stay in its cache from one term to the next.
  if (is_listed) {
    item_ = is_cpu ? Shape{128, 512} : Shape{4, 1};
    group_ = is_cpu ? Shape{1, 1} : Shape{8, 32};
  } else {
    item_ = walk_ == Walk::staged ? Shape{1, cells} : Shape{cells, 1};
    group_ = walk_ == Walk::staged ? Shape{1, 64} : Shape{4, 32};
  }
  std::string source =
      vectors_source(rule.options, device, is_cpu && is_listed ? cpu_vector_width(rule) : 1);
  const auto define = [&](const char* name, auto value) {
    source += fmt::format("#define {} {:d}\n", name, value);
  };
  define("KIND", static_cast<int>(key.kind));
  define("SKIPS_NANS", key.skips_nans);
  define("FEW_EVEN_PARTS", key.has_few_even_parts);
  define("CELLS", cells);
  define("SLIDES", !is_listed);
  define("STAGED", walk_ == Walk::staged);
  define("LONGEST_LINE", key.kind == Kind::paired ? 2 * limits::radius + 1 : FoldPass::longest_run);
  define("ITEM_ROWS", item_.rows);
  define("ITEM_COLS", item_.cols);
  define("GROUP_ROWS", group_.rows);
  define("GROUP_COLS", group_.cols);
  for (const char* name :
       {"arithmetic", "fold_terms", "fold", is_listed ? "fold_listed" : "fold_sliding"})
    source += embedded_text(kernel_templates, name);
  kernel_ = context.make_kernel(source, build_options(rule, device), "fold");
}

Shape FoldKernel::groups_for(const FoldPass& pass, Shape cells) const {
  const auto [down, across] = pass.step;
  if (walk_ == Walk::sliding && across > 0)
    return {cells.rows,
            ceil_div(ceil_div(cells.cols, item_.rows * across) * across, group_.cells())};
  const std::int64_t lap =
      std::max<std::int64_t>(down, 1) * (walk_ == Walk::sliding ? item_.rows : 1);
  return {ceil_div(round_up(cells.rows, lap), item_.rows * group_.rows),
          ceil_div(cells.cols, item_.cols * group_.cols)};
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
  const Shape groups = groups_for(pass, cells.shape());
  arguments.add(launch.pitch).add(packed(cells));
  for (const std::int64_t number : {pass.step.rows, pass.step.cols, groups.cols})
    arguments.add(static_cast<cl_int>(number));
  context_.launch(queue, kernel_.get(), {groups.cells(), 1}, {group_.cells(), 1});
}

double FoldKernel::cells_per_second(const FoldPass& pass) const {
  const auto planes = std::ssize(pass.sources[0].planes) + std::ssize(pass.results);
  return estimated_rate(context_.device(), type_, cost_of(pass),
                        static_cast<double>(planes * size_of(type_)));
}

Shape FoldKernel::grain(const FoldPass& pass, std::int64_t cols) const {
  const Shape group{item_.rows * group_.rows, item_.cols * group_.cols};
  const std::int64_t units = context_.device().compute_units;
  return {round_up(group.rows * ceil_div(units, ceil_div(cols, group.cols)),
                   std::max<std::int64_t>(pass.step.rows, 1)),
          group.cols * units};
}

double cost_of(const FoldPass& pass) {
  const auto terms = static_cast<double>(pass.sources[0].terms + pass.sources[1].terms);
  if (pass.kind >= FoldPass::Kind::median) return 100 * terms;
  return (pass.kind == FoldPass::Kind::moments ? 10 : 2) * terms;
}

}  // namespace chunkrun
