#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "libhdf5/hdf5_api.hpp"

/// The other files that a dataset depends on. The caller holds a Lock.
namespace chunkrun::hdf5 {

/// The file that holds the dataset, and then any raw files that hold its cells. Throws UsageError
/// if one of those is missing or too short, since libhdf5 would read zeros.
std::vector<std::filesystem::path> files_of(hid_t dataset, const std::string& label);

/// The files that external links pass through on the way to the object at `path`.
std::vector<std::filesystem::path> files_on_way_to(hid_t file, const std::string& path);

/// Throws a UsageError which says that the source of the dataset called `label` has that problem.
[[noreturn]] void refuse_source(const std::string& label, const std::string& source,
                                std::string_view problem);

}  // namespace chunkrun::hdf5
