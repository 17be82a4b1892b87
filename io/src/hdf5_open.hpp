#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "hdf5_api.hpp"

/// Finding a grid in a file, and saying what is wrong when there is none. The caller holds a Lock.
namespace chunkrun::hdf5 {

/// Throws UsageError.
Id open_file(const std::filesystem::path& path);

/// The path from the root of `wanted`, or of the file's only grid if that is empty. It is a 2D
/// dataset of numbers whose filters are all available. Throws UsageError.
std::string find_grid(hid_t file, const std::filesystem::path& path, const std::string& wanted);

std::vector<hsize_t> sides_of(hid_t dataset);

/// The narrowest type that holds the values of an HDF5 type, if they are numbers.
std::optional<ElementType> element_type_of(hid_t type);

}  // namespace chunkrun::hdf5
