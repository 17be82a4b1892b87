#pragma once

#include <chunkrun/io/metadata.hpp>

#include "hdf5_api.hpp"

/// The caller holds a Lock. Whatever cannot be read is left out.
namespace chunkrun::hdf5 {

/// The attributes that hold numbers or text, in the order of their creation if that is known.
Attributes attributes_of(hid_t object);

/// For each axis, the path of its first dimension scale. Empty where it has none.
std::vector<std::string> scale_paths_of(hid_t dataset, std::size_t rank);

}  // namespace chunkrun::hdf5
