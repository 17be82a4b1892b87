#pragma once

#include "dataset/output_names.hpp"
#include "hdf5/output_draft.hpp"

namespace chunkrun {

/// Throws UsageError if one of them could not be written.
void check_attributes(const Attributes& attributes, const std::string& dataset);

/// Writes the variables as NetCDF-4 does, and gives each of `datasets` its dimensions and
/// attributes.
void write_variables(OutputDraft& draft, const OutputNames& names,
                     const std::vector<hdf5::Id>& datasets);

/// Writes the root's attributes. Where the datasets' files differ the first wins, except that all
/// their histories are kept, and followed by `history`.
void write_file_attributes(OutputDraft& draft, const std::vector<DescribedDataset>& datasets,
                           const std::vector<std::string>& history);

}  // namespace chunkrun
