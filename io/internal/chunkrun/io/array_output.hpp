#pragma once

#include <chunkrun/io/caller_array.hpp>
#include <chunkrun/io/output_file.hpp>

namespace chunkrun {

/// A dataset that fills the array which `array_for` gives now. `slice` is the largest that a sink
/// will be given, and `options` must have a type. Throws UsageError.
std::shared_ptr<OutputDataset> array_output(const ArrayFor& array_for, const std::string& name,
                                            Shape slice, OutputOptions options);

}  // namespace chunkrun
