#pragma once

#include "dataset/input_file.hpp"

namespace chunkrun {

/// Whether that is the folder of a Zarr array or group.
bool is_zarr_node(const std::filesystem::path& path);

/// The arrays at or below that node. They keep their paths in the whole store, and so find their
/// coordinates. Throws UsageError.
std::shared_ptr<const InputFile> open_zarr_file(const std::filesystem::path& path);

namespace zarr {

class Folder;

/// The same through a folder that is open already.
std::shared_ptr<const InputFile> file_in(std::shared_ptr<const Folder> folder,
                                         const std::filesystem::path& path);

}  // namespace zarr
}  // namespace chunkrun
