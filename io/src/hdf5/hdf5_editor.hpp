#pragma once

#include "dataset/file_editor.hpp"

namespace chunkrun {

/// HDF5 has no transactions, so a commit changes a copy of the file and renames that. Throws
/// UsageError.
std::unique_ptr<FileEditor> open_hdf5_editor(const std::filesystem::path& path);

}  // namespace chunkrun
