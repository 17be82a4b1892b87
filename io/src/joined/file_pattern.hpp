#pragma once

#include <filesystem>
#include <vector>

/// Names with wildcards: `*` for any characters and `?` for one, within one folder's names. A file
/// or folder that has the very name wins, and a leading dot must be written out.
namespace chunkrun {

bool is_pattern(const std::filesystem::path& path);

/// In natural order. Throws UsageError if there are none, or a folder cannot be listed.
std::vector<std::filesystem::path> files_matching(const std::filesystem::path& pattern);

bool matches_wildcards(std::string_view pattern, std::string_view name);

/// By characters, except that runs of digits go by their numbers, so "day-2" is before "day-10".
bool is_naturally_before(std::string_view a, std::string_view b);

}  // namespace chunkrun
