#pragma once

#include <span>
#include <string_view>

namespace chunkrun {

/// A text file that the build compiled into the library.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

/// The text of the file called `name`, or an empty view if there is none.
constexpr std::string_view embedded_text(std::span<const EmbeddedFile> files,
                                         std::string_view name) {
  for (const EmbeddedFile& file : files) {
    if (file.name == name) return file.text;
  }
  return {};
}

}  // namespace chunkrun
