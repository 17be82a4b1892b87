#pragma once

#include <chunkrun/io/if_exists.hpp>

#include "dataset/output_target.hpp"

namespace chunkrun {

/// A file that is both HDF5 and NetCDF-4. `rests` is as for OutputDraft. Throws UsageError.
std::unique_ptr<OutputTarget> create_hdf5_target(const std::filesystem::path& path,
                                                 IfExists if_exists, bool rests);

}  // namespace chunkrun
