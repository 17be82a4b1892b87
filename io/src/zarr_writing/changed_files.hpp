#pragma once

#include "dataset/file_editor.hpp"
#include "zarr/folder.hpp"

namespace chunkrun::zarr {

/// Writes into the draft folder each file of an array that holds a changed chunk, and enters it in
/// the journal. A new array takes nothing from the files at its path. Throws IoError, ReadFailure
/// or Cancelled.
void draft_changed_files(const Folder& folder, const std::string& path, const ArrayFormat& array,
                         bool is_new, const ChangedUnits& changed, const EditLimits& limits,
                         Journal& journal);

}  // namespace chunkrun::zarr
