#pragma once

#include "input_file.hpp"

namespace chunkrun {

/// Makes a read fail if one of `files` has since been cut short, or any but the first has gone.
/// libhdf5 and libnetcdf would give zeros or fill values for the cells that were lost.
std::unique_ptr<CellReader> guarded(std::unique_ptr<CellReader> reader,
                                    const std::vector<std::filesystem::path>& files);

}  // namespace chunkrun
