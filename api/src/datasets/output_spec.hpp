#pragma once

#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/api/save.hpp>
#include <chunkrun/core/warnings.hpp>
#include <chunkrun/io/caller_array.hpp>
#include <chunkrun/io/output_files.hpp>

namespace chunkrun {

/// Throws UsageError if the spec has what only an input may have: a slice, or a running job.
void check_as_output(const DatasetSpec& spec);

/// Throws UsageError unless an output in memory has room for `count` cells, apart from the inputs.
void check_room(const DatasetSpec& spec, std::int64_t count,
                const std::vector<DatasetSpec>& inputs);

/// As `array_for`, but it throws UsageError for an array that lies in one of those files.
ArrayFor apart_from(std::vector<std::filesystem::path> inputs, ArrayFor array_for);

/// Throws UsageError unless previews and traces are apart from `files`, `read` and each other.
void require_apart(const std::vector<std::filesystem::path>& others, const OutputFiles& files,
                   const std::vector<std::filesystem::path>& read);

/// Warns of what a dataset with those options, which have a type, will lack in that file.
void warn_of_output(const std::filesystem::path& file, const OutputOptions& options,
                    const Warn& warn);

/// Of a finished dataset. Warns of cells that could not be stored as they were.
OutputReport report_on(const DatasetSpec& spec, const OutputDataset& dataset, const Warn& warn);

}  // namespace chunkrun
