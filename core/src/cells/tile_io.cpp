#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/grid_size.hpp>
#include <chunkrun/core/tile_io.hpp>

namespace chunkrun {

Shape TileSink::begin_volume(Shape grid, std::int64_t depth, ElementType /*type*/, Shape /*tile*/) {
  throw UsageError(fmt::format("a sink for 2D grids was given a volume of {}.",
                               GridSize::of_lines(grid, depth).text()));
}

}  // namespace chunkrun
