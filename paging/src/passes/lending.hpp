#pragma once

#include <chunkrun/paging/grid.hpp>

#include "store/store.hpp"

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

/// Waits for the lease's queue, publishes its region if it writes, and frees its memory. It does
/// nothing if lend() was refused.
void take_back(Store& store, GridState& grid, LeaseState& lease);

/// Throws BudgetError unless the device has `bytes` beside what it has lent.
void require_room(DeviceTier& device, std::int64_t bytes, std::string_view purpose);

/// Calls `reserve`, and lowers the budget and warns if the device has less free. Throws
/// DeviceMemoryError, with the budget as it was, if it has no room even for `least_bytes`.
void reserve_within_memory(Store& store, DeviceTier& device, std::int64_t least_bytes,
                           const std::function<void()>& reserve);

/// DeviceTier::reserve_slots(), in that way.
void reserve_free_slots(Store& store, DeviceTier& device, std::int64_t slot_bytes,
                        std::int64_t count, std::int64_t least);

void warn_of_lower_budget(Store& store, DeviceTier& device);

}  // namespace chunkrun
