#pragma once

#include <string>

namespace chunkrun::tool {

/// A message of the library's, with its remedy put in terms of the command's options.
std::string with_options_named(std::string message);

void warn(const std::string& message);

}  // namespace chunkrun::tool
