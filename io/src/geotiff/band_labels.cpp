#include "geotiff/band_labels.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>

#include "cf/cf_decoding.hpp"
#include "dataset/input_file.hpp"

namespace chunkrun {
namespace {

std::string number_as_text(long double number, ElementType type) {
  if (is_integer(type)) return fmt::format("{:.0f}", number);
  return type == ElementType::float32 ? fmt::format("{}", static_cast<float>(number))
                                      : fmt::format("{}", static_cast<double>(number));
}

// A scalar coordinate, or one along an axis before the grid's.
struct BandCoordinate {
  const Companion* companion = nullptr;
  std::optional<std::size_t> axis;
  std::vector<double> numbers;

  std::size_t place(const Sides& slice) const {
    return axis ? static_cast<std::size_t>(slice[*axis]) : 0;
  }
  std::string text(const Sides& slice) const {
    return companion->texts ? companion->texts->at(place(slice))
                            : fmt::format("{}", numbers.at(place(slice)));
  }
};

std::vector<BandCoordinate> band_coordinates_of(const Metadata& metadata,
                                                const Sides& leading_sides) {
  std::vector<BandCoordinate> all;
  const auto leading = std::span(metadata.dimensions)
                           .first(std::min(leading_sides.size(), metadata.dimensions.size()));
  const std::vector<std::string> listed = words_in(metadata.attributes, "coordinates");
  for (const Companion& companion : metadata.companions) {
    BandCoordinate coordinate{&companion};
    if (companion.dimensions.size() == 1) {
      const auto along = std::ranges::find(leading, companion.dimensions[0].name, &Dimension::name);
      if (along == leading.end()) continue;
      coordinate.axis = static_cast<std::size_t>(along - leading.begin());
    } else if (!companion.dimensions.empty() || !contains(listed, companion.name) ||
               has_attribute(companion.attributes, "crs_wkt") ||
               has_attribute(companion.attributes, "grid_mapping_name") ||
               has_attribute(companion.attributes, "GeoTransform")) {
      continue;
    }
    // A raster's own `band` coordinate is just 1, 2, 3, and says nothing.
    if (companion.name == "band" && !companion.texts) continue;
    if (!companion.texts) coordinate.numbers = values_of(companion);
    all.push_back(std::move(coordinate));
  }
  return all;
}

BandLabel common_label(const Attributes& attributes) {
  const CfDecoding decoding(attributes, ElementType::float64);
  BandLabel label{
      .units = units_in(attributes), .scale = decoding.scale(), .offset = decoding.offset()};
  for (const long double part : numbers_in(attributes, "color_table"))
    label.palette.push_back(static_cast<std::uint8_t>(part >= 0 && part <= 255 ? part : 0));
  Attributes others = attributes;
  erase_attributes(others, {"units", "color_table"});
  add_tags(label.tags, others);
  return label;
}

}  // namespace

void add_tags(TiffTags& tags, const Attributes& attributes, const std::string& prefix) {
  for (const Attribute& attribute : attributes) {
    const std::string name = prefix + attribute.name;
    // GDAL would cut a name short at either sign.
    if (attribute.name.empty() || name.find_first_of("=:") != std::string::npos ||
        gives_place(attribute) || contains(cf_encoding_names, attribute.name) ||
        std::ranges::count(tags, name, &TiffTags::value_type::first) > 0)
      continue;
    const Attributes one{attribute};
    std::vector<std::string> numbers;
    for (const long double number : numbers_in(one, attribute.name))
      numbers.push_back(number_as_text(number, std::get<Numbers>(attribute.value).type));
    tags.emplace_back(name, numbers.empty() ? text_in(one, attribute.name)
                                            : fmt::format("{}", fmt::join(numbers, ",")));
  }
}

std::vector<BandLabel> band_labels_of(const std::string& path, const Metadata& metadata,
                                      const Sides& leading_sides, bool shares_file) {
  const std::vector<BandCoordinate> coordinates = band_coordinates_of(metadata, leading_sides);
  BandLabel common = common_label(metadata.attributes);
  for (const BandCoordinate& coordinate : coordinates)
    add_tags(common.tags, coordinate.companion->attributes, coordinate.companion->name + "#");
  const std::string name = base_name(path);
  const std::string long_name = text_in(metadata.attributes, "long_name");

  std::vector<BandLabel> labels;
  Sides slice(leading_sides.size());
  do {
    BandLabel& label = labels.emplace_back(common);
    std::vector<std::string> words;
    if (shares_file) words.push_back(name);
    for (const BandCoordinate& coordinate : coordinates) {
      const std::string& key = coordinate.companion->name;
      const std::string text = coordinate.text(slice);
      const bool is_text = coordinate.companion->texts.has_value();
      if (!is_text && (key == "band_scale_factor" || key == "band_add_offset")) {
        (key == "band_scale_factor" ? label.scale : label.offset) =
            coordinate.numbers.at(coordinate.place(slice));
        continue;
      }
      if (key != "band_name") add_tags(label.tags, {{key, text}});
      // A scalar coordinate describes a band only if it is the name of the one band that a slice
      // took.
      const bool names_band = coordinate.axis
                                  ? leading_sides[*coordinate.axis] > 1 || key == "band_name"
                                  : key == "band_name" && !shares_file;
      if (names_band && !text.empty())
        words.push_back(is_text ? text : fmt::format("{}={}", key, text));
    }
    label.description = fmt::format("{}", fmt::join(words, " "));
    if (words.empty() && product_of(leading_sides) == 1)
      label.description = long_name.empty() && name != "band_data" ? name : long_name;
  } while (advance(slice, leading_sides));
  return labels;
}

}  // namespace chunkrun
