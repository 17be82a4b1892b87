#include "zarr/json.hpp"

#include <fmt/format.h>

#include <bit>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <charconv>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <cstring>

#include "dataset/input_file.hpp"

namespace chunkrun::zarr {
namespace {

// While a document is in memory, a bare word is that word as a string, after a NUL.
constexpr std::array<std::string_view, 3> bare_words{"NaN", "Infinity", "-Infinity"};
constexpr std::array<double, 3> bare_values{NAN, INFINITY, -INFINITY};

std::string disguised(std::string_view word) {
  return fmt::format(R"("\u0000{}")", word);
}

// The length of the string that `text` starts with.
std::size_t length_of_string(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

std::optional<double> real_named(std::string_view word) {
  const auto* const found = std::ranges::find(bare_words, word);
  if (found == bare_words.end()) return std::nullopt;
  return bare_values.at(static_cast<std::size_t>(found - bare_words.begin()));
}

// Strict JSON has no NaN or infinity, so Zarr spells them as strings, and Python as bare words.
std::optional<double> real_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  const auto* text = value.get_ptr<const std::string*>();
  if (text == nullptr) return std::nullopt;
  return real_named(std::string_view(*text).substr(text->starts_with('\0') ? 1 : 0));
}

bool is_disguised(const Json& text) {
  return real_in(text) && text.get_ref<const std::string&>().starts_with('\0');
}

template <class Number, class Get>
Numbers numbers_from(const Json& list, Get get) {
  Numbers numbers{element_type_of<Number>(), std::vector<std::byte>(list.size() * sizeof(Number))};
  for (std::size_t i = 0; i < list.size(); ++i) {
    const Number number = get(list[i]);
    std::memcpy(&numbers.bytes[i * sizeof number], &number, sizeof number);
  }
  return numbers;
}

decltype(Attribute::value) value_in(const Json& value) {
  if (value.is_string() && !real_in(value)) return value.get<std::string>();
  const Json list = value.is_array() ? value : Json::array({value});
  const auto all = [&](auto test) { return std::all_of(list.begin(), list.end(), test); };
  if (all([](const Json& item) {
        return item.is_number_integer() &&
               !(item.is_number_unsigned() && item.get<std::uint64_t>() > INT64_MAX);
      }))
    return numbers_from<std::int64_t>(list,
                                      [](const Json& item) { return item.get<std::int64_t>(); });
  if (all([](const Json& item) { return item.is_number_unsigned(); }))
    return numbers_from<std::uint64_t>(list,
                                       [](const Json& item) { return item.get<std::uint64_t>(); });
  if (all([](const Json& item) { return real_in(item).has_value(); }))
    return numbers_from<double>(list, [](const Json& item) { return *real_in(item); });
  if (all([](const Json& item) { return item.is_string() && !is_disguised(item); }))
    return list.get<std::vector<std::string>>();
  return text_of(value);
}

template <class Number>
std::optional<std::uint64_t> cell_holding(Number number, ElementType type) {
  std::uint64_t bits = 0;
  store_cells(&number, element_type_of<Number>(), 1, &bits, type);
  const long double held = number_at(reinterpret_cast<const std::byte*>(&bits), type);
  if (is_integer(type) && held != static_cast<long double>(number)) return std::nullopt;
  return bits;
}

}  // namespace

Json parse_json(std::string_view text) {
  // Copying and printing recurse.
  constexpr int deepest = 64;
  std::string strict;
  int depth = 0;
  while (!text.empty()) {
    const auto* const word = std::ranges::find_if(
        bare_words, [&](std::string_view bare) { return text.starts_with(bare); });
    const bool is_bare = word != bare_words.end();
    const std::size_t length = is_bare ? word->size() : text[0] == '"' ? length_of_string(text) : 1;
    if (text[0] == ']' || text[0] == '}') --depth;
    if ((text[0] == '[' || text[0] == '{') && ++depth > deepest)
      throw ReadFailure(fmt::format("it is nested more than {} deep", deepest));
    if (is_bare) strict += disguised(*word);
    if (!is_bare) strict += text.substr(0, length);
    text.remove_prefix(length);
  }
  Json document = Json::parse(strict, nullptr, false);
  if (!document.is_object()) throw ReadFailure("it is not a valid JSON object");
  return document;
}

std::string text_of(const Json& document) {
  const std::string strict = document.dump(2, ' ', false, Json::error_handler_t::replace);
  std::string text;
  for (std::string_view rest = strict; !rest.empty();) {
    std::string_view token = rest.substr(0, rest[0] == '"' ? length_of_string(rest) : 1);
    rest.remove_prefix(token.size());
    for (const std::string_view word : bare_words) {
      if (token.starts_with("\"\\") && !rest.starts_with(':') && token == disguised(word))
        token = word;
    }
    text += token;
  }
  return text;
}

const Json& member(const Json& object, std::string_view name) {
  static const Json absent;
  const auto found = object.find(std::string(name));
  return found == object.end() ? absent : *found;
}

Attributes attributes_in(const Json& object) {
  Attributes attributes;
  if (!object.is_object()) return attributes;
  for (const auto& item : object.items()) {
    if (!item.value().is_null()) attributes.push_back({item.key(), value_in(item.value())});
  }
  return attributes;
}

Json json_of(const Attribute& attribute) {
  if (const auto* text = std::get_if<std::string>(&attribute.value)) return *text;
  if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute.value)) return *texts;
  const auto& [type, bytes] = std::get<Numbers>(attribute.value);
  const auto width = static_cast<std::size_t>(size_of(type));
  Json list = Json::array();
  for (std::size_t at = 0; at + width <= bytes.size(); at += width) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[at], width);
    list.push_back(json_of_cell(bits, type));
  }
  return list.size() == 1 ? list[0] : list;
}

std::optional<std::uint64_t> cell_in(const Json& value, ElementType type) {
  if (value.is_boolean()) return cell_holding(value.get<bool>() ? 1.0 : 0.0, type);
  if (value.is_number_unsigned()) return cell_holding(value.get<std::uint64_t>(), type);
  if (value.is_number_integer()) return cell_holding(value.get<std::int64_t>(), type);
  if (const std::optional<double> real = real_in(value)) return cell_holding(*real, type);
  if (!value.is_string()) return std::nullopt;
  const auto& text = value.get_ref<const std::string&>();
  if (!text.starts_with("0x") || std::ssize(text) != 2 + 2 * size_of(type)) return std::nullopt;
  std::uint64_t bits = 0;
  const char* const end = text.data() + text.size();
  return std::from_chars(text.data() + 2, end, bits, 16).ptr == end ? std::optional(bits)
                                                                    : std::nullopt;
}

Json json_of_cell(std::uint64_t bits, ElementType type) {
  const long double value = number_at(reinterpret_cast<const std::byte*>(&bits), type);
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  if (!is_integer(type)) return static_cast<double>(value);
  return value < 0 ? Json(static_cast<std::int64_t>(value))
                   : Json(static_cast<std::uint64_t>(value));
}

std::optional<std::uint64_t> marker_in(const Json& value, ElementType type) try {
  namespace codes = boost::archive::iterators;
  using Decoder = codes::transform_width<codes::binary_from_base64<const char*>, 8, 6>;
  const auto* text = value.get_ptr<const std::string*>();
  if (text == nullptr || text->size() != 12 || !text->ends_with('=')) return cell_in(value, type);
  std::array<char, sizeof(double)> bytes{};
  std::copy_n(Decoder(text->data()), bytes.size(), bytes.begin());
  return cell_holding(std::bit_cast<double>(bytes), type);
} catch (const boost::archive::iterators::dataflow_exception&) {
  return std::nullopt;
}

Json json_of_marker(std::uint64_t bits, ElementType type) {
  namespace codes = boost::archive::iterators;
  using Encoder = codes::base64_from_binary<codes::transform_width<const char*, 6, 8>>;
  if (is_integer(type)) return json_of_cell(bits, type);
  const auto real = static_cast<double>(number_at(reinterpret_cast<const std::byte*>(&bits), type));
  const auto bytes = std::bit_cast<std::array<char, sizeof real>>(real);
  return std::string(Encoder(bytes.data()), Encoder(bytes.data() + bytes.size())) + "=";
}

}  // namespace chunkrun::zarr
