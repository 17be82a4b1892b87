#pragma once

#include <span>

#include "rims/arena.hpp"
#include "rims/rims.hpp"

/// Forests in which each node names the next one downstream, and a root names itself.
namespace chunkrun::algorithms {

/// Makes each node name its root.
void find_roots(std::span<Index> next);

/// The nodes other than roots, each before the next one. It takes two indices a node of the arena.
std::span<Index> upstream_first(std::span<const Index> next, Arena& arena);

/// Adds to each node's amount those of all the nodes upstream. `order` is from upstream_first().
void add_downstream(std::span<const Index> next, std::span<const Index> order,
                    std::span<std::int64_t> amounts);

/// Gives each node the value of its root.
void copy_upstream(std::span<const Index> next, std::span<const Index> order,
                   std::span<std::int64_t> values);

}  // namespace chunkrun::algorithms
