#pragma once

#include <chunkrun/api/dataset_spec.hpp>

namespace chunkrun {

/// Throws UsageError if the spec has what only an input may have: a slice, or a running job.
void check_as_output(const DatasetSpec& spec);

}  // namespace chunkrun
