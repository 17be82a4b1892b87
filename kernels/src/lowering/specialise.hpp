#pragma once

#include "language/tree.hpp"

namespace chunkrun {

/// Expressions with the params' values put in.
struct Specialised {
  Tree tree;
  std::vector<NodeId> roots;
  /// The values of the new tree's params, which stand for whatever depends on params alone.
  std::vector<double> params;

  /// A node for a value that can change without a new kernel.
  NodeId argument(double value);
};

/// Works out on the host, in the compute type, what is the same for every cell. With `prunes`, a
/// choice by params alone keeps only the branch that it takes, which may shorten the reach.
/// Windows' measures become literals, worked out in float64.
Specialised specialise(const Tree& tree, std::span<const NodeId> roots,
                       const std::vector<double>& params, ElementType type, bool prunes);

}  // namespace chunkrun
