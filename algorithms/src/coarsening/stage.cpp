#include "coarsening/stage.hpp"

#include <fmt/format.h>

#include <opencl_sources.hpp>

namespace chunkrun::algorithms {
namespace {

const char* in_opencl(ElementType real) {
  return real == ElementType::float32 ? "float" : "double";
}

cl_long4 packed(const Box& box) {
  return {{box.top, box.left, box.rows(), box.cols()}};
}

cl_long4 packed(const Cuts& cuts) {
  return {{cuts.side, cuts.block, cuts.parts, cuts.length}};
}

}  // namespace

MapKernel Stage::compile(Context& context) const {
  require_support(context.device(), {new_type()});
  const std::string options =
      fmt::format("-DCELL={} -DRESULT={} -DADDS={:d} -DHAS_COUNTS={:d}", in_opencl(type),
                  in_opencl(new_type()), adds(), adds() && !is_first);
  const auto kernel =
      std::make_shared<cl::Kernel>(context.make_kernel(block_folds_source, options, "fold_parts"));
  return [*this, kernel, &context](cl_command_queue queue, const MapLaunch& launch) {
    cl::Arguments arguments(kernel->get());
    // Without counts, the first grid stands in for the second.
    for (const std::vector<MappedCells>* grids : {&launch.reads, &launch.writes}) {
      arguments.add(grids->front().buffer).add(grids->front().offset);
      arguments.add(grids->back().buffer).add(grids->back().offset);
      arguments.add(packed(grids->front().box));
    }
    arguments.add(packed(rows)).add(packed(cols));
    arguments.add(cl_int{is_last()}).add(cl_int{with == BlockFold::mean});
    arguments.add(with == BlockFold::min ? -1.0F : 1.0F);
    if (new_type() == ElementType::float32) {
      arguments.add(static_cast<float>(limit));
    } else {
      arguments.add(limit);
    }
    arguments.add(launch.work);
    constexpr std::int64_t group = 64;
    context.launch(queue, kernel->get(), {ceil_div(launch.writes.front().box.cells(), group), 1},
                   {group, 1});
  };
}

}  // namespace chunkrun::algorithms
