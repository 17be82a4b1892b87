#pragma once

#include "dataset/file_editor.hpp"
#include "libhdf5/hdf5_api.hpp"

namespace chunkrun::hdf5 {

/// Makes the edits in a file that is open for writing. It takes the Lock as it needs it. Throws
/// Failure, UsageError or Cancelled.
void make_edits(hid_t file, const Edits& edits, const EditLimits& limits);

}  // namespace chunkrun::hdf5
