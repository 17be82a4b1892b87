#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/metadata.hpp>
#include <span>

namespace chunkrun {
namespace {

bool lies_along(const Companion& companion, std::span<const Dimension> dimensions) {
  return std::any_of(
      companion.dimensions.begin(), companion.dimensions.end(), [&](const Dimension& own) {
        return std::any_of(dimensions.begin(), dimensions.end(),
                           [&](const Dimension& other) { return other.name == own.name; });
      });
}

bool places_grid(const Companion& companion, const Metadata& metadata) {
  const std::vector<std::string> mappings = words_in(metadata.attributes, "grid_mapping");
  return lies_along(companion, std::span(metadata.dimensions).last(2)) ||
         contains(mappings, companion.name) || contains(mappings, companion.name + ":") ||
         has_attribute(companion.attributes, "crs_wkt");
}

}  // namespace

Attribute number_attribute(std::string name, double value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {std::move(name), Numbers{ElementType::float64, {bytes.begin(), bytes.end()}}};
}

void add_axis(Metadata& metadata, const std::string& name, std::vector<double> values,
              Attributes attributes) {
  const Dimension& dimension =
      metadata.dimensions.emplace_back(Dimension{name, std::ssize(values)});
  metadata.companions.push_back(
      {name,
       {dimension},
       ElementType::float64,
       std::move(attributes),
       [values = std::move(values)](std::int64_t first, std::int64_t count, void* cells) {
         std::copy_n(values.begin() + first, count, static_cast<double*>(cells));
       }});
}

bool gives_place(const Attribute& attribute) {
  return attribute.name == "coordinates" || attribute.name == "grid_mapping";
}

void erase_stored_meaning(Attributes& attributes) {
  const bool is_packed =
      std::any_of(attributes.begin(), attributes.end(), [](const Attribute& attribute) {
        return attribute.name == "scale_factor" || attribute.name == "add_offset";
      });
  if (is_packed) erase_attributes(attributes, {"units"});
  // Inputs keep these only when they are read raw.
  erase_attributes(attributes,
                   {"scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned",
                    "valid_min", "valid_max", "valid_range", "actual_range"});
}

bool has_grid_coordinates(const Metadata& metadata) {
  return std::any_of(metadata.companions.begin(), metadata.companions.end(),
                     [&](const Companion& companion) {
                       return lies_along(companion, std::span(metadata.dimensions).last(2));
                     });
}

Metadata with_grid_of(Metadata metadata, const Metadata& other) {
  std::vector<std::string> listed = words_in(metadata.attributes, "coordinates");
  std::erase_if(metadata.companions, [&](const Companion& companion) {
    const bool goes = places_grid(companion, metadata);
    if (goes) std::erase(listed, companion.name);
    return goes;
  });
  std::copy(other.dimensions.end() - 2, other.dimensions.end(), metadata.dimensions.end() - 2);
  const std::vector<std::string> others_listed = words_in(other.attributes, "coordinates");
  for (const Companion& companion : other.companions) {
    if (!places_grid(companion, other) ||
        lies_along(companion, std::span(other.dimensions).first(other.dimensions.size() - 2)))
      continue;
    metadata.companions.push_back(companion);
    if (contains(others_listed, companion.name)) listed.push_back(companion.name);
  }
  set_words(metadata.attributes, "coordinates", listed);
  set_words(metadata.attributes, "grid_mapping", words_in(other.attributes, "grid_mapping"));
  return metadata;
}

}  // namespace chunkrun
