#pragma once

#include <chunkrun/io/metadata.hpp>
#include <initializer_list>
#include <string_view>

namespace chunkrun {

bool has_attribute(const Attributes& attributes, std::string_view name);

/// What text_in() gives, split at white space.
std::vector<std::string> words_in(const Attributes& attributes, std::string_view name);

/// What numbers_in() gives, or else the numbers that its text spells, as in "-9999.f" or "0, 255".
std::vector<long double> written_numbers_in(const Attributes& attributes, std::string_view name);

/// Empty if the attribute is absent or is not numbers.
std::optional<ElementType> type_in(const Attributes& attributes, std::string_view name);

/// The value of one stored number.
long double number_at(const std::byte* bytes, ElementType type);

/// A `_FillValue` with those bits.
Attribute fill_attribute(std::uint64_t bits, ElementType type);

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

/// Whether it names the variables that say where a dataset lies.
bool gives_place(const Attribute& attribute);

/// Erases those that hold only for cells as they were stored: their packing, fill and range.
void erase_stored_meaning(Attributes& attributes);

/// Whether any companion lies along one of the grid's two axes.
bool has_grid_coordinates(const Metadata& metadata);

/// `metadata` with the grid's two dimensions, their coordinates and the mapping of `other`.
Metadata with_grid_of(Metadata metadata, const Metadata& other);

}  // namespace chunkrun
