#include "joined/file_pattern.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

// A broken link counts, so that it is refused by name and not passed over.
bool is_entry(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

bool is_wild(const fs::path& folder, const fs::path& name) {
  return name.native().find_first_of("*?") != std::string::npos && !is_entry(folder / name);
}

void add_matches(const fs::path& folder, const fs::path& name, std::vector<fs::path>& found) {
  if (!is_wild(folder, name)) {
    if (is_entry(folder / name)) found.push_back(folder / name);
    return;
  }
  const fs::path listed = folder.empty() ? "." : folder;
  std::error_code error;
  for (fs::directory_iterator entry(listed, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path own = entry->path().filename();
    if (matches_wildcards(name.native(), own.native())) found.push_back(folder / own);
  }
  if (error && error != std::errc::not_a_directory)
    throw UsageError(fmt::format("cannot list {}: {}.", quote(listed.string()), error.message()));
}

// The bytes of the character that starts `text`, in UTF-8.
std::size_t character_length(std::string_view text) {
  std::size_t length = 1;
  while (length < text.size() && (static_cast<unsigned char>(text[length]) & 0xc0U) == 0x80U)
    ++length;
  return length;
}

// Takes the digits off the start of `text`, and returns them without leading zeros.
std::string_view take_number(std::string_view& text) {
  std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return digits;
}

}  // namespace

bool is_pattern(const fs::path& path) {
  fs::path folder;
  for (const fs::path& name : path) {
    if (is_wild(folder, name)) return true;
    folder /= name;
  }
  return false;
}

std::vector<fs::path> files_matching(const fs::path& pattern) {
  std::vector<fs::path> found(1);
  for (const fs::path& name : pattern) {
    std::vector<fs::path> inside;
    for (const fs::path& folder : found) add_matches(folder, name, inside);
    found = std::move(inside);
  }
  if (found.empty()) {
    throw UsageError(
        fmt::format("no file matches the pattern {}. Check the path. Only * and ? are wildcards.",
                    quote(pattern.string())));
  }
  std::ranges::sort(found, is_naturally_before,
                    [](const fs::path& file) { return std::string_view(file.native()); });
  return found;
}

// Only the latest star is ever given more, so the time is at most the product of the lengths.
bool matches_wildcards(std::string_view pattern, std::string_view name) {
  if (name.starts_with('.') && !pattern.starts_with('.')) return false;
  std::optional<std::string_view> after_star;
  std::string_view retry;
  while (!name.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      after_star = pattern;
      retry = name;
    } else if (pattern.starts_with('?') || pattern.starts_with(name.front())) {
      name.remove_prefix(pattern.starts_with('?') ? character_length(name) : 1);
      pattern.remove_prefix(1);
    } else if (after_star) {
      retry.remove_prefix(character_length(retry));
      pattern = *after_star;
      name = retry;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

bool is_naturally_before(std::string_view a, std::string_view b) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  // This settles names that differ only in leading zeros.
  const bool is_plainly_before = a < b;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a.front()) && is_digit(b.front())) {
      const std::string_view x = take_number(a);
      const std::string_view y = take_number(b);
      if (x != y) return std::pair(x.size(), x) < std::pair(y.size(), y);
    } else if (a.front() != b.front()) {
      return a < b;
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? is_plainly_before : a.empty();
}

}  // namespace chunkrun
