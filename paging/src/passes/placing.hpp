#pragma once

#include "store/store.hpp"

/// Moving a grid's tiles ahead of their use.
namespace chunkrun {

void move_to_host(Store& store, GridState& grid);
void prefetch(Store& store, GridState& grid);

}  // namespace chunkrun
