#pragma once

#include <string>
#include <string_view>

namespace chunkrun {

/// What to write in place of the spellings of other languages. Each gives a sentence after a space,
/// or nothing.

/// For a word or symbol where the parser expected something else.
std::string hint_for_word(std::string_view word);

/// For a name that is called, but is no function.
std::string hint_for_call(std::string_view name);

}  // namespace chunkrun
