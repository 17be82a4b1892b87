#pragma once

#include <chunkrun/core/cell_conversion.hpp>
#include <string>

/// An output whose user has chosen the value that stands for missing cells.
namespace chunkrun {

/// Throws a UsageError, which names `dataset`, unless the type holds that value.
std::uint64_t nodata_bits(long double nodata, ElementType type, const std::string& dataset);

struct NodataCounts {
  StoreCounts stored;
  /// Valid cells that had the value, and were given the next one.
  std::int64_t moved = 0;
};

/// As store_cells(), with `nodata` for NaN in any type, and in no other cell.
NodataCounts store_with_nodata(const void* cells, ElementType type, std::int64_t count,
                               void* result, ElementType stored, std::uint64_t nodata);

}  // namespace chunkrun
