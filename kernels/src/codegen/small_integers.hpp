#pragma once

#include <chunkrun/core/geometry.hpp>
#include <set>

#include "language/tree.hpp"

namespace chunkrun {

/// Whether a grid's positions are as small as `small_integers` takes them to be.
bool has_small_sides(Shape grid, std::int64_t depth);

/// Those of `nodes` that can be computed in 32 bits on such a grid. Most CPUs have no vector
/// instruction to convert a wider integer, and take twice as long to add or compare them.
std::set<NodeId> small_integers(const Tree& tree, const std::vector<NodeId>& nodes);

}  // namespace chunkrun
