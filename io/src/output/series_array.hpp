#pragma once

#include "dataset/output_target.hpp"

namespace chunkrun {

/// An array whose last axis has one place, and is stored without that axis.
std::unique_ptr<ArrayTarget> create_series_array(OutputTarget& target, const ArrayLayout& layout);

}  // namespace chunkrun
