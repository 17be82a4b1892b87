#pragma once

#include "raster/raster.hpp"

namespace chunkrun {

/// As Variable::open_reader(). GDAL's handles and its cache count within `most_cache_bytes`.
/// Throws gdal::Failure or UsageError.
std::unique_ptr<CellReader> open_raster_reader(const BandStack& stack, const Selection& wanted,
                                               std::int64_t most_cache_bytes);

}  // namespace chunkrun
