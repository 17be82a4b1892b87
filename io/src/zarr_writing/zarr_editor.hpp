#pragma once

#include "dataset/file_editor.hpp"

namespace chunkrun {

/// Edits the store that holds that array or group. Throws UsageError.
std::unique_ptr<FileEditor> open_zarr_editor(const std::filesystem::path& path);

}  // namespace chunkrun
