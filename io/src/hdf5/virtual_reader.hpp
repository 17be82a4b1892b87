#pragma once

#include "hdf5/virtual_layout.hpp"

namespace chunkrun::hdf5 {

/// Reads a virtual dataset from its sources, of which only a few are open at a time.
std::unique_ptr<CellReader> open_virtual_reader(std::shared_ptr<const VirtualLayout> layout,
                                                ElementType type);

}  // namespace chunkrun::hdf5
