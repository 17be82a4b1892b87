#include "operator/margin_kernel.hpp"

#include <fmt/format.h>

#include <kernel_templates.hpp>

#include "codegen/prelude_source.hpp"
#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

// The cells that a work-group copies, a column to each work-item.
constexpr Shape copied_by_group{16, 32};

}  // namespace

MarginKernel::MarginKernel(Context& context, const Rule& rule, Shape grid)
    : context_(context),
      grid_(grid),
      kernel_(context.make_kernel(
          fmt::format("{}#define ITEM_ROWS {}\n{}",
                      vectors_source({.type = rule.options.type}, context.device(), 1),
                      copied_by_group.rows, embedded_text(kernel_templates, "wrap_margin")),
          "", "wrap_margin")) {}

void MarginKernel::enqueue(cl_command_queue queue, cl_mem cells, std::int64_t pitch,
                           const Box& valid, const Box& wanted) const {
  const cl_int2 period{{static_cast<cl_int>(grid_.rows), static_cast<cl_int>(grid_.cols)}};
  for (const Box& strip : {Box{wanted.top, wanted.left, valid.top, wanted.right},
                           Box{valid.bottom, wanted.left, wanted.bottom, wanted.right},
                           Box{valid.top, wanted.left, valid.bottom, valid.left},
                           Box{valid.top, valid.right, valid.bottom, wanted.right}}) {
    if (strip.empty()) continue;
    cl::Arguments(kernel_.get())
        .add(cells)
        .add(pitch)
        .add(packed(valid))
        .add(packed(strip))
        .add(period);
    context_.launch(queue, kernel_.get(),
                    {ceil_div(strip.cols(), copied_by_group.cols),
                     ceil_div(strip.rows(), copied_by_group.rows)},
                    {copied_by_group.cols, 1});
  }
}

}  // namespace chunkrun
