#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// The rule as it runs on a stack of slices, a very thin grid, or one that wraps and that a long
/// repeat reaches far round. Empty for any other. Throws UsageError if the tiles do not hold whole
/// slices.
std::optional<Rule> framed(const Rule& rule, Shape grid, Shape tile);

/// How far beyond its target a step needs valid cells to start with.
Shape margin_of_step(const Rule& rule);

/// What the chunk manager is told of a rule, which leaves out the axes that windows span.
Footprint outer_footprint(const Rule& rule);

}  // namespace chunkrun
