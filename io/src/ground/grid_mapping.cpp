#include "ground/grid_mapping.hpp"

#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>

namespace chunkrun {

std::string system_in(const Attributes& attributes) {
  for (const char* name : {"crs_wkt", "spatial_ref", "esri_pe_string", "proj4", "proj4text",
                           "proj4_params", "proj4string", "epsg_code", "crs", "projection"}) {
    const std::string text = text_in(attributes, name);
    // PROJ would take a bare name for the nearest one that it knows.
    if (text.find_first_of("[+:") != std::string::npos) return std::string(trimmed(text));
  }
  return {};
}

GridMapping grid_mapping_of(const InputFile& file, const Variable& dataset) {
  const Attributes own = dataset.attributes();
  std::vector<Attributes> places;
  // xarray often drops `grid_mapping`, and keeps the variable only as a scalar coordinate.
  for (const char* role : {"grid_mapping", "coordinates"}) {
    for (const std::string& word : words_in(own, role)) {
      const auto variable = file.find_near(dataset.path, word.substr(0, word.find(':')));
      if (variable && product_of(variable->sides) == 1) places.push_back(variable->attributes());
    }
  }
  places.insert(places.end(), {own, file.attributes()});
  std::optional<GeoTransform> transform;
  for (const Attributes& place : places) {
    if (!transform) transform = transform_in(place);
    const std::string name = text_in(place, "grid_mapping_name");
    const std::optional<long double> radius = number_in(place, "earth_radius");
    GridMapping mapping{
        system_in(place), name == "latitude_longitude" || name == "rotated_latitude_longitude",
        static_cast<double>(radius.value_or(number_in(place, "semi_major_axis").value_or(0))),
        transform};
    if (!name.empty() || !mapping.system.empty()) return mapping;
  }
  return {.transform = transform};
}

}  // namespace chunkrun
