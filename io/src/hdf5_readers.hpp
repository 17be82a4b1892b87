#pragma once

#include "hdf5_api.hpp"
#include "input_file.hpp"

namespace chunkrun::hdf5 {

/// The fastest reader that the dataset's storage allows. The caller holds a Lock. Throws UsageError
/// or Failure.
std::unique_ptr<CellReader> open_reader(hid_t dataset, const Variable& variable,
                                        const Selection& wanted, std::int64_t most_cache_bytes);

}  // namespace chunkrun::hdf5
