#pragma once

#include "dataset/output_names.hpp"
#include "hdf5/output_draft.hpp"

namespace chunkrun {

/// Whether HDF5 or NetCDF uses an attribute of that name for a file's structure.
bool is_structural(std::string_view attribute);

/// Writes those that are not structural, and that the object lacks. The caller holds a Lock.
void write_attributes(hid_t object, const Attributes& attributes);

/// Throws UsageError if one of them could not be written.
void check_attributes(const Attributes& attributes, const std::string& dataset);

/// Writes the variables as NetCDF-4 does, gives each dataset its dimensions and attributes, and
/// gives the root its own.
void write_metadata(OutputDraft& draft, const OutputNames& names,
                    const Attributes& file_attributes);

}  // namespace chunkrun
