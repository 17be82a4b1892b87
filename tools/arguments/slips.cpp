#include "arguments/slips.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun::tool {
namespace {

bool names_a_file(const std::string& word) try {
  const DatasetSpec spec = DatasetSpec::parse(word);
  std::error_code error;
  return spec.shared_job || std::filesystem::exists(spec.file, error);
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
