#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cstring>

namespace chunkrun {
namespace {

template <class Value>
const Value* value_of(const Attributes& attributes, std::string_view name) {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return std::get_if<Value>(&attribute.value);
  }
  return nullptr;
}

// CDL and Fortran add a letter for the type, or write the exponent with a D.
std::optional<long double> written_number(std::string word) {
  if (const std::optional<double> plain = parse_real(word); plain && !parse_integer(word))
    return *plain;
  word.erase(word.find_last_not_of("bBsSlLuUfFdD") + 1);
  if (const std::optional<std::int64_t> whole = parse_integer(word)) return *whole;
  std::replace_if(
      word.begin(), word.end(), [](char c) { return c == 'd' || c == 'D'; }, 'e');
  return parse_real(word);
}

}  // namespace

long double number_at(const std::byte* bytes, ElementType type) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, static_cast<std::size_t>(size_of(type)));
  if (type == ElementType::uint64) return static_cast<long double>(bits);
  if (type == ElementType::int64) return static_cast<long double>(static_cast<std::int64_t>(bits));
  double number = 0;
  convert_cells(bytes, type, 1, &number);
  return number;
}

Attribute fill_attribute(std::uint64_t bits, ElementType type) {
  const auto* bytes = reinterpret_cast<const std::byte*>(&bits);
  return {"_FillValue", Numbers{type, {bytes, bytes + size_of(type)}}};
}

std::string text_in(const Attributes& attributes, std::string_view name) {
  if (const auto* text = value_of<std::string>(attributes, name)) return *text;
  const auto* texts = value_of<std::vector<std::string>>(attributes, name);
  return texts != nullptr ? fmt::format("{}", fmt::join(*texts, " ")) : "";
}

std::vector<std::string> words_in(const Attributes& attributes, std::string_view name) {
  constexpr std::string_view space = " \t\r\n";
  const std::string text = text_in(attributes, name);
  std::vector<std::string> words;
  for (std::size_t start = text.find_first_not_of(space); start != std::string::npos;) {
    const std::size_t end = text.find_first_of(space, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(space, end);
  }
  return words;
}

std::vector<long double> numbers_in(const Attributes& attributes, std::string_view name) {
  const auto* stored = value_of<Numbers>(attributes, name);
  if (stored == nullptr) return {};
  std::vector<long double> numbers;
  for (std::int64_t at = 0; at < std::ssize(stored->bytes); at += size_of(stored->type))
    numbers.push_back(number_at(stored->bytes.data() + at, stored->type));
  return numbers;
}

std::optional<long double> number_in(const Attributes& attributes, std::string_view name) {
  const std::vector<long double> numbers = numbers_in(attributes, name);
  return numbers.empty() ? std::nullopt : std::optional(numbers.front());
}

std::string units_in(const Attributes& attributes) {
  const std::string units = text_in(attributes, "units");
  return std::string(trimmed(units.empty() ? text_in(attributes, "Units") : units));
}

void erase_attributes(Attributes& attributes, std::initializer_list<std::string_view> names) {
  std::erase_if(attributes,
                [&](const Attribute& attribute) { return contains(names, attribute.name); });
}

void set_words(Attributes& attributes, const std::string& name,
               const std::vector<std::string>& words) {
  erase_attributes(attributes, {name});
  if (!words.empty()) attributes.push_back({name, fmt::format("{}", fmt::join(words, " "))});
}

bool has_attribute(const Attributes& attributes, std::string_view name) {
  return std::any_of(attributes.begin(), attributes.end(),
                     [&](const Attribute& attribute) { return attribute.name == name; });
}

std::optional<ElementType> type_in(const Attributes& attributes, std::string_view name) {
  const auto* stored = value_of<Numbers>(attributes, name);
  return stored == nullptr ? std::nullopt : std::optional(stored->type);
}

std::vector<long double> written_numbers_in(const Attributes& attributes, std::string_view name) {
  if (type_in(attributes, name)) return numbers_in(attributes, name);
  std::string text = text_in(attributes, name);
  std::replace_if(
      text.begin(), text.end(),
      [](char c) { return std::string_view(",;[]()").find(c) != std::string_view::npos; }, ' ');
  std::vector<long double> numbers;
  for (const std::string& word : words_in({{"", text}}, "")) {
    const std::optional<long double> number = written_number(word);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

std::string simplified(std::string_view text) {
  std::string result = lower_case(text);
  std::erase_if(result, [](char c) { return c == '_' || c == ' ' || c == '-'; });
  return result;
}

}  // namespace chunkrun
