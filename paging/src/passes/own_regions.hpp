#pragma once

#include "store/store.hpp"

/// Reads and writes in which each rank has a region of its own, which may be empty. Every rank
/// calls them.
namespace chunkrun {

void read_own_region(Store& store, const GridState& grid, const Box& region, void* cells);

/// Throws UsageError if two ranks' regions overlap. Together they may replace a lost grid.
void write_own_region(Store& store, GridState& grid, const Box& region, const void* cells);

}  // namespace chunkrun
