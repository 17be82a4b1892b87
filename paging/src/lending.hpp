#pragma once

#include <chunkrun/paging/grid.hpp>

#include "store.hpp"

namespace chunkrun {

struct LeaseState {
  Box region;
  Box extent;
  LeaseOptions options;
  Memory memory;
  cl::Queue queue;
};

/// Fills in the lease's memory and queue. Throws BudgetError.
void lend(Store& store, const GridState& grid, LeaseState& lease);

/// Waits for the lease's queue, publishes its region if it writes, and frees its memory.
void take_back(Store& store, GridState& grid, LeaseState& lease);

/// Throws BudgetError unless the device has `bytes` beside what it has lent.
void require_room(DeviceTier& device, std::int64_t bytes, std::string_view purpose);

}  // namespace chunkrun
