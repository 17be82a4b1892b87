#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// Renews a window's margins from its own cells, along axes that wrap and that it spans.
class MarginKernel {
 public:
  MarginKernel(Context& context, const Rule& rule, Shape grid);

  /// Fills the cells of `wanted` that lie outside `valid`, which holds the whole grid along each
  /// axis on which the two differ.
  void enqueue(cl_command_queue queue, cl_mem cells, std::int64_t pitch, const Box& valid,
               const Box& wanted) const;

 private:
  const Context& context_;
  Shape grid_;
  cl::Kernel kernel_;
};

}  // namespace chunkrun
