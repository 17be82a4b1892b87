#pragma once

#include <filesystem>
#include <vector>

#include "hdf5_api.hpp"

namespace chunkrun::hdf5 {

/// `path`, and the other files that reading `dataset` reads. Throws UsageError if one is missing or
/// broken, since libhdf5 quietly gives the fill value for a virtual source. The caller holds a
/// Lock.
std::vector<std::filesystem::path> files_behind(hid_t dataset, const std::filesystem::path& path,
                                                const std::string& label);

}  // namespace chunkrun::hdf5
