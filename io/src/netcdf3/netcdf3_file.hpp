#pragma once

#include "dataset/input_file.hpp"

namespace chunkrun {

/// A file in the classic, 64-bit offset or 64-bit data format. Throws UsageError.
std::shared_ptr<const InputFile> open_netcdf3_file(const std::filesystem::path& path);

}  // namespace chunkrun
