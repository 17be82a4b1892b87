#pragma once

#include <string>
#include <string_view>

namespace chunkrun {

/// `text` as one word for a shell, quoted if need be, and with no control characters in it.
std::string shell_word(std::string_view text);

}  // namespace chunkrun
