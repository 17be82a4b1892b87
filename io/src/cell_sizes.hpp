#pragma once

#include <chunkrun/io/hdf5_input.hpp>

#include "find_dataset.hpp"

namespace chunkrun {

/// See Hdf5Input::cell_sizes().
std::optional<CellSizes> cell_sizes_of(const InputFile& file, const SelectedCells& cells);

}  // namespace chunkrun
