#pragma once

#include <span>
#include <string>
#include <vector>

/// Slips in typing or pasting a command, which would otherwise be taken for the names of files.
/// The first two throw a UsageError that gives the right spelling, unless such a file exists.
namespace chunkrun::tool {

/// `typed` is the whole command.
void refuse_stray_word(const std::string& word, std::span<const char* const> typed);

/// A shell expands `~` only at the start of a word.
void refuse_unexpanded_home(const std::string& path);

/// A sentence with a space before it, if the files among `inputs` look like a pattern that the
/// shell has expanded. Otherwise empty.
std::string pattern_hint(const std::vector<std::string>& inputs);

}  // namespace chunkrun::tool
