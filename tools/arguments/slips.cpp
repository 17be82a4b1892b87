#include "arguments/slips.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <memory>

namespace chunkrun::tool {
namespace {

// Brackets are wildcards to glob(), and not in an input.
bool matches_a_file(const std::string& pattern) {
  std::string escaped;
  for (const char c : pattern)
    escaped += c == '[' || c == '\\' ? std::string{'\\', c} : std::string{c};
  glob_t matches{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&matches, globfree);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it is so only when asked to expand a tilde.
  return glob(escaped.c_str(), GLOB_NOSORT, nullptr, &matches) == 0;
}

bool names_a_file(const std::string& word) try {
  const DatasetSpec spec = DatasetSpec::parse(word);
  return spec.shared_job || matches_a_file(spec.file);
} catch (const UsageError&) {
  return false;
}

// Word processors and web pages put these in place of hyphens.
std::size_t length_of_dashes(std::string_view word) {
  for (const std::string_view dash :
       {"\u2010", "\u2011", "\u2012", "\u2013", "\u2014", "\u2015", "\u2212", "-"}) {
    if (word.starts_with(dash))
      return dash.size() + (dash.size() < word.size() && word.size() < 256
                                ? length_of_dashes(word.substr(dash.size()))
                                : 0);
  }
  return 0;
}

bool looks_like_a_path(std::string_view word) {
  const std::size_t dot = word.rfind('.');
  return word.find('/') != std::string_view::npos ||
         (dot != std::string_view::npos && is_identifier(word.substr(dot + 1, 1)));
}

// What the names all start and end with, round a star that takes whole numbers.
std::string pattern_for(const std::vector<std::string>& names) {
  constexpr std::string_view digits = "0123456789";
  std::string_view start = names.front();
  for (const std::string& name : names) {
    while (!name.starts_with(start)) start.remove_suffix(1);
  }
  start = start.substr(0, start.find_last_not_of(digits) + 1);
  std::string_view end = std::string_view(names.front()).substr(start.size());
  for (const std::string& name : names) {
    while (!std::string_view(name).substr(start.size()).ends_with(end)) end.remove_prefix(1);
  }
  end.remove_prefix(std::min(end.find_first_not_of(digits), end.size()));
  return fmt::format("{}*{}", start, end);
}

}  // namespace

void refuse_stray_word(const std::string& word, std::span<const char* const> typed) {
  if (names_a_file(word)) return;
  if (const std::size_t dashes = length_of_dashes(word); dashes > 0 && word.front() != '-') {
    const std::string name = word.substr(dashes);
    throw UsageError(fmt::format("{} starts with a long dash, and not with hyphens. Write {}{}.",
                                 quote(word), name.size() == 1 ? "-" : "--", printable(name)));
  }
  if (word.find("\u201c") != std::string::npos || word.find("\u2018") != std::string::npos)
    throw UsageError(fmt::format(
        "{} has a curly quote, which a shell does not know. Write ' instead.", quote(word)));
  const auto place = std::find(typed.begin(), typed.end(), word);
  if (looks_like_a_path(word) || place - typed.begin() < 3) return;
  const std::string_view option = place[-2];
  const std::string_view value = place[-1];
  if (!option.starts_with('-') || value.starts_with('-')) return;
  const bool is_unit = parse_real(value) && is_identifier(word) && word.size() <= 3;
  throw UsageError(fmt::format("{} is not a file. If it belongs to {}, {}.", quote(word),
                               quote(fmt::format("{} {}", option, value)),
                               is_unit
                                   ? fmt::format("write {}{} with no space", printable(value), word)
                                   : "leave out the space, or put the whole value in quotes"));
}

std::string pattern_hint(const std::vector<std::string>& inputs) {
  std::vector<std::string> files;
  for (const std::string& word : inputs) {
    if (std::error_code error; std::filesystem::exists(word, error)) files.push_back(word);
  }
  if (files.size() < 2 || files[0] == files[1]) return "";
  const std::string pattern = pattern_for(files);
  // Two files that are not numbered are more likely two inputs.
  const bool is_numbered = parse_integer(files.front().substr(pattern.find('*'), 1)).has_value();
  if (pattern == "*" || (files.size() == 2 && !is_numbered)) return "";
  return fmt::format(
      " To join files as one input, keep a pattern from the shell with quotes, as in {}.",
      quote(pattern));
}

void refuse_unexpanded_home(const std::string& path) {
  const std::size_t equals = path.find('=');
  const std::string file = equals != std::string::npos && is_identifier(path.substr(0, equals))
                               ? path.substr(equals + 1)
                               : path;
  if (std::error_code error;
      (file != "~" && !file.starts_with("~/")) || std::filesystem::exists("~", error))
    return;
  throw UsageError(
      fmt::format("the shell did not expand the ~ in {}. Write $HOME{} outside single quotes, or "
                  "./{} for a folder called ~.",
                  quote(path), printable(file.substr(1)), printable(file)));
}

}  // namespace chunkrun::tool
