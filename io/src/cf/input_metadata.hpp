#pragma once

#include "cf/find_dataset.hpp"

namespace chunkrun {

/// See Hdf5Input::metadata().
Metadata metadata_of(const InputFile& file, const SelectedCells& cells, bool raw);

}  // namespace chunkrun
