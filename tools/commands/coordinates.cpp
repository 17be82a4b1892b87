#include "commands/coordinates.hpp"

namespace chunkrun::tool {
namespace {

// The cells' outer edges are at `start` and `start + length`.
void add_centres(Metadata& metadata, const Dimension& dimension, double start, double length,
                 Attributes attributes) {
  const auto read = [=, size = static_cast<double>(dimension.size)](
                        std::int64_t first, std::int64_t count, void* cells) {
    for (std::int64_t i = 0; i < count; ++i)
      static_cast<double*>(cells)[i] =
          start + (static_cast<double>(first + i) + 0.5) * length / size;
  };
  metadata.dimensions.push_back(dimension);
  metadata.companions.push_back(
      {dimension.name, {dimension}, ElementType::float64, std::move(attributes), read});
}

Attributes described(const std::string& standard_name, const std::string& units,
                     const std::string& axis) {
  return {{"standard_name", standard_name}, {"units", units}, {"axis", axis}};
}

}  // namespace

Metadata projected_coordinates(Shape shape, double cell_size) {
  const double height = static_cast<double>(shape.rows) * cell_size;
  Metadata metadata;
  add_centres(metadata, {"y", shape.rows}, height, -height,
              described("projection_y_coordinate", "m", "Y"));
  add_centres(metadata, {"x", shape.cols}, 0, static_cast<double>(shape.cols) * cell_size,
              described("projection_x_coordinate", "m", "X"));
  return metadata;
}

void add_planes(Metadata& metadata, std::int64_t planes, std::optional<double> cell_size) {
  if (cell_size) {
    add_centres(
        metadata, {"z", planes}, 0, static_cast<double>(planes) * *cell_size,
        {{"units", std::string("m")}, {"axis", std::string("Z")}, {"positive", std::string("up")}});
  } else {
    metadata.dimensions.push_back({"", planes});
  }
  std::ranges::rotate(metadata.dimensions, metadata.dimensions.end() - 1);
}

Metadata global_coordinates(Shape shape) {
  Metadata metadata;
  add_centres(metadata, {"lat", shape.rows}, 90, -180, described("latitude", "degrees_north", "Y"));
  add_centres(metadata, {"lon", shape.cols}, -180, 360,
              described("longitude", "degrees_east", "X"));
  return metadata;
}

}  // namespace chunkrun::tool
