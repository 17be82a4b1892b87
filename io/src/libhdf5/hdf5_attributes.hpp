#pragma once

#include <chunkrun/io/metadata.hpp>
#include <functional>

#include "libhdf5/hdf5_api.hpp"

/// The caller holds a Lock. Whatever cannot be read is left out.
namespace chunkrun::hdf5 {

/// The attributes that hold numbers or text, in the order of their creation if that is known.
Attributes attributes_of(hid_t object);

/// The `count` strings that `read` gives in that type, for an attribute or a dataset.
std::vector<std::string> texts_of(hid_t type, std::size_t count,
                                  const std::function<herr_t(void*)>& read);

/// For each axis, the path of its first dimension scale. Empty where it has none.
std::vector<std::string> scale_paths_of(hid_t dataset, std::size_t rank,
                                        const std::function<std::string(hobj_ref_t)>& path_of);

/// Empty if it cannot be found. libhdf5 searches the whole file each time.
std::string path_of_reference(hid_t dataset, hobj_ref_t reference);

}  // namespace chunkrun::hdf5
