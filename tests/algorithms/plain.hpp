#pragma once

#include <chunkrun/algorithms/drain.hpp>

#include "support/grids.hpp"

/// Textbook methods on whole arrays, which know nothing of tiles. Row 0 is north.
namespace chunkrun::test::plain {

/// All four products, with NaN where cells are missing.
Arrays drainage(const Array& given, CellSize size, const Boundary& sides = {});

Array labels(const Array& given, bool takes_corners, const Boundary& sides);

}  // namespace chunkrun::test::plain
