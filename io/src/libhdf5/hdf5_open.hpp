#pragma once

#include <filesystem>
#include <optional>

#include "dataset/selection.hpp"
#include "libhdf5/hdf5_api.hpp"

/// Opening a file, and the simplest facts about what is in it. The caller holds a Lock.
namespace chunkrun::hdf5 {

/// Throws UsageError.
Id open_file(const std::filesystem::path& path);

/// The file that holds an object, which a link may have led to.
std::filesystem::path file_name_of(hid_t object);

Sides sides_of(hid_t dataset);
Sides sides_of_space(hid_t space);

/// The narrowest type that holds the values of an HDF5 type, if they are numbers.
std::optional<ElementType> element_type_of(hid_t type);

/// For the calls that are made once for the length and again for the text.
template <class Get>
std::string text_from(Get get) {
  std::string text(static_cast<std::size_t>(check(get(nullptr, 0))), '\0');
  check(get(text.data(), text.size() + 1));
  return text;
}

}  // namespace chunkrun::hdf5
