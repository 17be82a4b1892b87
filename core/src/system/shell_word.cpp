#include <fmt/format.h>

#include <chunkrun/core/text.hpp>

namespace chunkrun {

std::string shell_word(std::string_view text) {
  const bool is_plain = !text.empty() && std::all_of(text.begin(), text.end(), [](char character) {
    return is_identifier({&character, 1}) ||
           std::string_view("0123456789%+,-./:=@").find(character) != std::string_view::npos;
  });
  if (is_plain) return std::string(text);
  const bool needs_escapes = printable(text) != text;
  std::string inside;
  for (const char character : text) {
    if (character == '\'' && !needs_escapes) {
      inside += R"('\'')";
      continue;
    }
    if (needs_escapes && (character == '\'' || character == '\\')) inside += '\\';
    inside += character;
  }
  return needs_escapes ? fmt::format("$'{}'", printable(inside)) : fmt::format("'{}'", inside);
}

}  // namespace chunkrun
