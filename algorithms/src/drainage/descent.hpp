#pragma once

#include <span>

#include "drainage/compass.hpp"
#include "rims/arena.hpp"

namespace chunkrun::algorithms {

/// Gives each cell of the frame, its ring too, the course of its steepest descent. `heights` has
/// two rings round the tile. It takes up to 14 bytes a cell of the arena.
template <class Real>
void find_descents(const Frame& frame, const Compass& compass, std::span<const Real> heights,
                   std::span<Course> courses, Arena arena);

}  // namespace chunkrun::algorithms
