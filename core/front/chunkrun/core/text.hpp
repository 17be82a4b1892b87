#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace chunkrun {

/// `text` with control characters escaped, so that it cannot steer a terminal.
std::string printable(std::string_view text);

/// `text` made printable and put in single quotes, for a message.
std::string quote(std::string_view text);

/// `text` as one word for a shell, quoted if need be, and with no control characters in it.
std::string shell_word(std::string_view text);

/// The names quoted and joined with commas. A long list is cut short.
std::string quote_all(const std::vector<std::string>& names);

/// " Did you mean 'x'?" for the candidate closest to `name`, or "" if none is close.
std::string suggestion(std::string_view name, const std::vector<std::string>& candidates);

template <class Names>
bool contains(const Names& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::string_view trimmed(std::string_view text);

/// Only ASCII letters are changed.
std::string lower_case(std::string_view text);

/// The trimmed parts of `text` between separators.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Whether `text` is a letter or underscore followed by letters, digits and underscores.
bool is_identifier(std::string_view text);

/// These read the whole of `text` as one number, the same way in every locale.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

}  // namespace chunkrun
