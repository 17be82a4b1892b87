#pragma once

#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/api/save.hpp>
#include <chunkrun/core/warnings.hpp>
#include <chunkrun/io/output_file.hpp>

namespace chunkrun {

/// Throws UsageError if the spec has what only an input may have: a slice, or a running job.
void check_as_output(const DatasetSpec& spec);

/// Of a finished dataset. Warns of cells that could not be stored as they were.
OutputReport report_on(const DatasetSpec& spec, const OutputDataset& dataset, const Warn& warn);

}  // namespace chunkrun
