#pragma once

#include <chunkrun/io/if_exists.hpp>

#include "dataset/input_file.hpp"
#include "dataset/output_target.hpp"

/// The one place that knows which formats there are.
namespace chunkrun {

/// By the file's contents. Throws UsageError, which says how to convert some other known formats.
std::shared_ptr<const InputFile> open_input_file(const std::filesystem::path& path);

/// Throws UsageError.
std::unique_ptr<OutputTarget> create_output_target(const std::filesystem::path& path,
                                                   const TargetOptions& options);

}  // namespace chunkrun
