#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

/// What a file or folder needs to be written under a hidden name, and then be given its own.
namespace chunkrun {

std::string cannot_write(const std::filesystem::path& path, std::string_view reason);
/// Throws such an IoError, unless the errno is 0.
void require_written(int code, const std::filesystem::path& path);

/// `.NAME.TAG.partial` beside the target, with a new random tag.
std::filesystem::path draft_for(const std::filesystem::path& target);

/// Replacing a link would leave what it names, which the user meant, as it was.
std::filesystem::path without_links(std::filesystem::path path);

/// These return 0 or an errno.
int sync_path(const std::filesystem::path& path);
/// Syncs several at once, so that they share the disk's waits. Not every system can sync a folder,
/// which is no failure.
int sync_paths(const std::vector<std::filesystem::path>& paths);
int rename_without_replacing(const std::filesystem::path& from, const std::filesystem::path& to);
/// Writes into a file, which is made with its folders if need be, and starts it to the disk.
int write_into(const std::filesystem::path& file, std::int64_t offset,
               std::span<const std::byte> bytes);

}  // namespace chunkrun
