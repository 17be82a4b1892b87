#pragma once

#include <chunkrun/io/metadata.hpp>
#include <initializer_list>
#include <string_view>

namespace chunkrun {

/// Empty if the attribute is absent or is not text.
std::string text_in(const Attributes& attributes, std::string_view name);

/// The same text, split at white space.
std::vector<std::string> words_in(const Attributes& attributes, std::string_view name);

/// Empty if the attribute is absent or is not numbers. A long double holds any int64 exactly.
std::vector<long double> numbers_in(const Attributes& attributes, std::string_view name);

/// The first of those numbers.
std::optional<long double> number_in(const Attributes& attributes, std::string_view name);

/// Under NetCDF's spelling or HDF-EOS's.
std::string units_in(const Attributes& attributes);

void erase_attributes(Attributes& attributes, std::initializer_list<std::string_view> names);

/// Replaces or adds an attribute, or erases it if there are no words.
void set_words(Attributes& attributes, const std::string& name,
               const std::vector<std::string>& words);

}  // namespace chunkrun
