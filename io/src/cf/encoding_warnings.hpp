#pragma once

#include "cf/cf_decoding.hpp"
#include "dataset/input_file.hpp"

namespace chunkrun {

/// Why the values that `decoding` gives may not be what the variable's writer meant.
std::vector<std::string> encoding_warnings(const InputFile& file, const Variable& variable,
                                           const CfDecoding& decoding);

}  // namespace chunkrun
