#pragma once

#include "dataset/input_file.hpp"

namespace chunkrun {

/// Throws UsageError.
std::shared_ptr<const InputFile> open_hdf5_file(const std::filesystem::path& path);

}  // namespace chunkrun
