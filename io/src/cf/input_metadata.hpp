#pragma once

#include "cf/find_dataset.hpp"

namespace chunkrun {

/// See InputDataset::metadata().
Metadata metadata_of(const InputFile& file, const SelectedCells& cells, bool raw);

}  // namespace chunkrun
