#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <functional>
#include <memory>
#include <span>

namespace chunkrun {

/// Gives the values of one row from `first_col` on. It is called from many threads at once.
using RowFormula =
    std::function<void(std::int64_t row, std::int64_t first_col, std::span<double> values)>;

/// Cells that are computed as they are read. `type` is float32 or float64.
std::shared_ptr<TileSource> computed_source(Shape shape, ElementType type, RowFormula formula);

}  // namespace chunkrun
