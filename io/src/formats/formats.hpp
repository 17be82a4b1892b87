#pragma once

#include <chunkrun/io/if_exists.hpp>
#include "dataset/input_file.hpp"
#include "dataset/output_target.hpp"

/// The one place that knows which formats there are.
namespace chunkrun {

/// By the file's contents. Throws UsageError, which says how to convert some other known formats.
std::shared_ptr<const InputFile> open_input_file(const std::filesystem::path& path);

/// `is_one_of_many` asks it to hold nothing open between writes. Throws UsageError.
std::unique_ptr<OutputTarget> create_output_target(const std::filesystem::path& path,
                                                   IfExists if_exists, bool is_one_of_many);

}  // namespace chunkrun
