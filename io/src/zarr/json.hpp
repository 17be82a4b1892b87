#pragma once

#include <chunkrun/io/metadata.hpp>
#include <nlohmann/json.hpp>

/// Zarr's JSON documents, and the attributes in them.
namespace chunkrun::zarr {

using Json = nlohmann::json;

/// Takes the bare NaN and Infinity that Python writes too, and text_of() gives them back. Throws
/// ReadFailure.
Json parse_json(std::string_view text);
std::string text_of(const Json& document);

/// Null if `object` is none, or lacks that member.
const Json& member(const Json& object, std::string_view name);

/// "NaN", "Infinity" and "-Infinity" are numbers, unless they are in a list with other text. What
/// is neither numbers nor text comes as its JSON.
Attributes attributes_in(const Json& object);
Json json_of(const Attribute& attribute);

/// One cell, as a `fill_value` spells it. Empty if `value` is not one of that type.
std::optional<std::uint64_t> cell_in(const Json& value, ElementType type);
Json json_of_cell(std::uint64_t bits, ElementType type);

/// The same for the `_FillValue` of version 3, where xarray has a real as a double in base 64.
std::optional<std::uint64_t> marker_in(const Json& value, ElementType type);
Json json_of_marker(std::uint64_t bits, ElementType type);

}  // namespace chunkrun::zarr
