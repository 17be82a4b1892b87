#pragma once

#include "rims/passes.hpp"

namespace chunkrun::algorithms {

inline constexpr double fill_weight = 4;
Needs fill_needs(ElementType real);

/// Writes the heights with each cell raised to the level at which its water can leave the grid or
/// reach a missing cell. Returns how many rose.
std::int64_t fill_sinks(Passes& passes, const Grid& heights, const VisitOutput& filled);

}  // namespace chunkrun::algorithms
