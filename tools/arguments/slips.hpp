#pragma once

#include <span>
#include <string>

/// Slips in typing or pasting a command, which would otherwise be taken for the names of files.
/// Both throw a UsageError that gives the right spelling, unless such a file exists.
namespace chunkrun::tool {

/// `typed` is the whole command.
void refuse_stray_word(const std::string& word, std::span<const char* const> typed);

/// A shell expands `~` only at the start of a word.
void refuse_unexpanded_home(const std::string& path);

}  // namespace chunkrun::tool
