#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// Runs the FoldPasses of one kind. Its source owes nothing to the stencil or to a window's size.
class FoldKernel {
 public:
  /// How a work-item comes by its terms, as opencl/fold_terms.cl describes.
  enum class Walk { listed, sliding, staged };
  /// Passes that agree in this share a kernel.
  struct Key {
    FoldPass::Kind kind;
    bool skips_nans;
    bool has_few_even_parts;
    Walk walk;

    auto operator<=>(const Key&) const = default;
  };
  static Key key_of(const FoldPass& pass, bool slides);

  FoldKernel(Context& context, const Rule& rule, const Key& key);

  /// `cells` counts from the corner of the launch's scratch buffers.
  void enqueue(cl_command_queue queue, const FoldPass& pass, Box cells, const Launch& launch) const;
  /// An estimate.
  double cells_per_second(const FoldPass& pass) const;
  /// The smallest part of a plane of that width which has work for every compute unit.
  Shape grain(const FoldPass& pass, std::int64_t cols) const;

 private:
  /// How many work-groups cover `cells`, down and across.
  Shape groups_for(const FoldPass& pass, Shape cells) const;

  const Context& context_;
  ElementType type_;
  Walk walk_;
  Shape item_;
  Shape group_;
  cl::Kernel kernel_;
};

/// About how many additions it takes for a cell.
double cost_of(const FoldPass& pass);

}  // namespace chunkrun
