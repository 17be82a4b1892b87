#pragma once

#include <chunkrun/io/metadata.hpp>
#include <initializer_list>
#include <string_view>

namespace chunkrun {

bool has_attribute(const Attributes& attributes, std::string_view name);

/// Empty if the attribute is absent or is not text.
std::string text_in(const Attributes& attributes, std::string_view name);

/// The same text, split at white space.
std::vector<std::string> words_in(const Attributes& attributes, std::string_view name);

/// Empty if the attribute is absent or is not numbers. A long double holds any int64 exactly.
std::vector<long double> numbers_in(const Attributes& attributes, std::string_view name);

/// The same, or else the numbers that its text spells, as in "-9999.f" or "0, 255".
std::vector<long double> written_numbers_in(const Attributes& attributes, std::string_view name);

/// Empty if the attribute is absent or is not numbers.
std::optional<ElementType> type_in(const Attributes& attributes, std::string_view name);

/// The value of one stored number.
long double number_at(const std::byte* bytes, ElementType type);

/// The first of numbers_in().
std::optional<long double> number_in(const Attributes& attributes, std::string_view name);

/// Under NetCDF's spelling or HDF-EOS's.
std::string units_in(const Attributes& attributes);

void erase_attributes(Attributes& attributes, std::initializer_list<std::string_view> names);

/// Replaces or adds an attribute, or erases it if there are no words.
void set_words(Attributes& attributes, const std::string& name,
               const std::vector<std::string>& words);

/// In lower case, and without the separators on which writers differ.
std::string simplified(std::string_view text);

/// Erases those that other conventions than CF use for packing and missing cells, such as `Slope`.
void erase_foreign_encoding(Attributes& attributes);

}  // namespace chunkrun
