#pragma once

#include <filesystem>
#include <string>

/// The text files of a checkpoint's folder. Both throw IoError.
namespace chunkrun {

/// Empty if there is no such file.
std::string contents_of(const std::filesystem::path& file,
                        std::size_t most_bytes = std::string::npos);

void replace_contents(const std::filesystem::path& file, const std::string& text);

}  // namespace chunkrun
