#include "language/hints.hpp"

#include <fmt/format.h>

#include <array>
#include <chunkrun/core/text.hpp>
#include <span>

namespace chunkrun {
namespace {

struct Hint {
  std::string_view written;  // Alternatives, with spaces between them.
  std::string_view meant;
};

constexpr std::array<Hint, 11> word_hints{{
    {"and &", "a && b"},
    {"or |", "a || b"},
    {"not ~", "!a"},
    {"if else elif", "condition ? a : b"},
    {"mod", "a % b"},
    {"\u2212 \u2013 \u2014", "a plain '-'"},
    {"\u00d7 \u00b7", "'*'"},
    {"\u2264", "'<='"},
    {"\u2265", "'>='"},
    {"\u00a0", "a plain space"},
    {".", "a function's name alone, as in sqrt(u), and a range as -1..1"},
}};

constexpr std::array<Hint, 18> call_hints{{
    {"not", "!a"},
    {"where if ifelse select", "condition ? a : b"},
    {"mod fmod", "a % b"},
    {"ln", "log"},
    {"power", "pow"},
    {"fabs absolute", "abs"},
    {"minimum fmin", "min"},
    {"maximum fmax", "max"},
    {"average avg", "mean"},
    {"clip", "clamp"},
    {"arcsin", "asin"},
    {"arccos", "acos"},
    {"arctan", "atan"},
    {"arctan2", "atan2"},
    {"rand uniform", "random()"},
    {"randn", "normal()"},
    {"stdev stddev sd", "std"},
    {"convolve", "correlate, with the table turned round"},
}};

std::string hint_in(std::span<const Hint> hints, std::string_view word) {
  for (const Hint& hint : hints) {
    if (contains(split(hint.written, ' '), lower_case(word)))
      return fmt::format(" Write {}.", hint.meant);
  }
  return {};
}

}  // namespace

std::string hint_for_word(std::string_view word) {
  return hint_in(word_hints, word);
}

std::string hint_for_call(std::string_view name) {
  return hint_in(call_hints, name);
}

}  // namespace chunkrun
