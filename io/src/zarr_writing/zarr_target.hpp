#pragma once

#include "dataset/output_target.hpp"

namespace chunkrun {

/// A Zarr group of either version, with xarray's conventions and consolidated metadata. Throws
/// UsageError.
std::unique_ptr<OutputTarget> create_zarr_target(const std::filesystem::path& path,
                                                 const TargetOptions& options);

}  // namespace chunkrun
