#pragma once

#include <filesystem>

/// Making a file that is to take another's place.
namespace chunkrun {

/// Gives `to` the owner, mode and extended attributes of `from`, as far as this user may.
void copy_access(const std::filesystem::path& from, const std::filesystem::path& to);

/// Makes a new file with the same bytes, holes and access. It shares the blocks, where the file
/// system can do that. Returns 0 or an errno.
int clone_or_copy(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace chunkrun
