#include "geotiff/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>

#include "gdal/coordinate_system.hpp"
#include "geotiff/tiff_writer.hpp"
#include "ground/grid_axes.hpp"
#include "ground/length_units.hpp"

namespace chunkrun {
namespace {

// One of the grid's two.
struct PlacedAxis {
  Dimension dimension;
  const Companion* coordinate = nullptr;
  Direction direction = Direction::unknown;

  bool is_degrees() const { return is_in_degrees(coordinate->name, coordinate->attributes); }
  std::string units() const { return units_in(coordinate->attributes); }
};

// The decimal that a float32 was rounded from, most likely.
double as_written(double value) {
  return parse_real(fmt::format("{}", static_cast<float>(value))).value_or(value);
}

class Placer {
 public:
  Placer(const Metadata& metadata, const std::filesystem::path& file, const Warn& warn)
      : metadata_(metadata), file_(quote(file.string())), warn_(warn) {
    find_mapping();
    if (metadata.dimensions.size() < 2) return;
    rows_ = axis_of(metadata.dimensions[metadata.dimensions.size() - 2]);
    cols_ = axis_of(metadata.dimensions.back());
  }

  Placement place() {
    if (declared_ && (declared_->is_rotated() || (!rows_.coordinate && !cols_.coordinate)))
      return {declared_, wkt_of(read_system(1))};
    if (!has_ground_coordinates()) return {std::nullopt, wkt_of(read_system(1))};

    std::optional<gdal::System> system = read_system(metres_in(cols_.units()).value_or(1));
    const bool are_degrees = rows_.is_degrees() && cols_.is_degrees();
    if (mapping_ == nullptr && are_degrees) system = assume_wgs84();
    if (system && (system->is_geographic ? metres_in(cols_.units()).has_value() : are_degrees)) {
      lack("a coordinate system", "its coordinates are not in the units of its grid mapping");
      system.reset();
    }
    std::optional<CellLine> down = line_of(rows_, system);
    std::optional<CellLine> across = line_of(cols_, system);
    if (!down || !across) {
      lack("a transform", "it has one row or column, and nothing gives the size of that");
      return {std::nullopt, wkt_of(system)};
    }
    return {GeoTransform::of(*down, *across, is_transposed()), wkt_of(system)};
  }

 private:
  void lack(std::string_view what, std::string_view reason) const {
    warn_(fmt::format("{} is written without {}, since {}. NetCDF and Zarr keep all of that.",
                      file_, what, reason));
  }

  const Companion* companion_named(const std::string& name) const {
    const auto found = std::ranges::find(metadata_.companions, name, &Companion::name);
    return found == metadata_.companions.end() ? nullptr : &*found;
  }

  // In the places where grid_mapping_of() looks.
  void find_mapping() {
    std::vector<const Attributes*> places;
    for (const char* role : {"grid_mapping", "coordinates"}) {
      for (const std::string& word : words_in(metadata_.attributes, role)) {
        const Companion* companion = companion_named(word.substr(0, word.find(':')));
        if (companion != nullptr && companion->dimensions.empty())
          places.push_back(&companion->attributes);
      }
    }
    const std::size_t companion_count = places.size();
    places.insert(places.end(), {&metadata_.attributes, &metadata_.file_attributes});
    for (std::size_t i = 0; i < places.size() && mapping_ == nullptr; ++i) {
      // Only a companion's transform has been moved to match the slice.
      if (!declared_ && i < companion_count) declared_ = transform_in(*places[i]);
      if (has_attribute(*places[i], "grid_mapping_name") || !system_in(*places[i]).empty())
        mapping_ = places[i];
    }
  }

  // Of several coordinates along it, one that lies on the ground comes first, and then its own.
  PlacedAxis axis_of(const Dimension& dimension) const {
    PlacedAxis axis{dimension, nullptr, direction_of(dimension.name, {})};
    int best = 0;
    for (const Companion& companion : metadata_.companions) {
      if (companion.texts || companion.dimensions.size() != 1 || dimension.name.empty() ||
          companion.dimensions[0].name != dimension.name)
        continue;
      const Direction direction = direction_of(companion.name, companion.attributes);
      const int merit = (direction == Direction::east || direction == Direction::north ? 2 : 0) +
                        (companion.name == dimension.name ? 1 : 0);
      if (merit <= best) continue;
      best = merit;
      axis.coordinate = &companion;
      if (direction != Direction::unknown) axis.direction = direction;
    }
    return axis;
  }

  bool is_transposed() const {
    return rows_.direction == Direction::east && cols_.direction == Direction::north;
  }

  bool has_ground_coordinates() const {
    const auto is_usable = [](const PlacedAxis& axis) {
      return axis.coordinate != nullptr && axis.direction != Direction::other;
    };
    if (is_usable(rows_) && is_usable(cols_)) return true;
    if (metadata_.dimensions.size() < 2 || !has_grid_coordinates(metadata_)) return false;
    lack("its coordinates",
         rows_.coordinate != nullptr || cols_.coordinate != nullptr
             ? fmt::format("its axes {} and {} do not both lie on the ground",
                           quote(rows_.dimension.name), quote(cols_.dimension.name))
             : "they are curvilinear, and a GeoTIFF's lie on straight lines");
    return false;
  }

  std::optional<gdal::System> read_system(double metres_in_coordinate) const {
    if (mapping_ == nullptr) return std::nullopt;
    try {
      gdal::System system = gdal::system_of(*mapping_, metres_in_coordinate);
      if (system.assumes_datum) warn_of_datum();
      return system;
    } catch (const gdal::Failure& failure) {
      lack("a coordinate system", failure.what());
      return std::nullopt;
    }
  }

  std::optional<gdal::System> assume_wgs84() const {
    for (const PlacedAxis* axis : {&rows_, &cols_}) {
      if (!text_in(axis->coordinate->attributes, "standard_name").starts_with("grid_")) continue;
      lack("a coordinate system", "its pole is rotated, and no grid mapping says how");
      return std::nullopt;
    }
    warn_of_datum();
    return gdal::system_of({{"crs", "EPSG:4326"}}, 1);
  }

  void warn_of_datum() const {
    warn_(
        fmt::format("{} is given the datum WGS 84, since its coordinates name none. If they have "
                    "another, set it with 'gdal_edit.py -a_srs'.",
                    file_));
  }

  std::string wkt_of(const std::optional<gdal::System>& system) const {
    if (!system) return {};
    const std::optional<std::string> reason = why_tiff_loses_system(system->wkt);
    if (!reason) return system->wkt;
    lack("a coordinate system", *reason);
    return {};
  }

  // What takes the axis's numbers to the system's units.
  double factor_of(const PlacedAxis& axis, const std::optional<gdal::System>& system) const {
    if (!system) return 1;
    if (system->is_geographic) return axis.is_degrees() ? 1 / system->unit : 1;
    // A geostationary satellite's coordinates are scan angles, which its height turns into metres.
    const std::optional<long double> height = number_in(*mapping_, "perspective_point_height");
    const std::optional<double> metres = height && lower_case(axis.units()).starts_with("rad")
                                             ? static_cast<double>(*height)
                                             : metres_in(axis.units());
    const double factor = metres.value_or(system->unit) / system->unit;
    return std::abs(factor - 1) < 1e-9 ? 1 : factor;
  }

  // Empty for one cell of unknown size.
  std::optional<CellLine> line_of(const PlacedAxis& axis,
                                  const std::optional<gdal::System>& system) const {
    std::vector<double> values = values_of(*axis.coordinate);
    if (values.empty()) return std::nullopt;
    // Many a float64 coordinate was once float32.
    const bool is_single = std::ranges::all_of(
        values, [](double value) { return static_cast<float>(value) == value; });
    const double rounding =
        is_single ? std::max(std::abs(values.front()), std::abs(values.back())) * 0x1p-23 : 0;
    if (axis.coordinate->type == ElementType::float32) {
      for (double* end : {&values.front(), &values.back()}) *end = as_written(*end);
    }
    for (std::size_t i = 1;
         i < values.size() && axis.direction == Direction::east && axis.is_degrees(); ++i)
      values[i] -= 360 * std::nearbyint((values[i] - values[i - 1]) / 360);

    const double factor = factor_of(axis, system);
    const std::int64_t count = std::ssize(values);
    const std::optional<double> step =
        count > 1 ? (values.back() - values.front()) / static_cast<double>(count - 1)
                  : width_of(axis);
    const CellLine line{values.front() - step.value_or(0) / 2, step.value_or(0)};
    if (count > 1)
      require_even(axis, values, line,
                   std::clamp(2 * rounding, std::abs(line.step) / 100, std::abs(line.step) / 2));
    // The transform that the coordinates were made from has the exact numbers.
    if (declared_ && declared_->is_transposed() == is_transposed()) {
      const CellLine exact = &axis == &rows_ ? declared_->rows() : declared_->cols();
      if (exact.runs_between(values.front() * factor, values.back() * factor, count,
                             std::max(std::abs(exact.step) / 1000, rounding * factor)))
        return exact;
    }
    if (!step || !std::isfinite(line.edge)) return std::nullopt;
    return CellLine{line.edge * factor, line.step * factor};
  }

  std::optional<double> width_of(const PlacedAxis& axis) const {
    const Companion* bounds = companion_named(text_in(axis.coordinate->attributes, "bounds"));
    const std::vector<double> ends =
        bounds == nullptr || bounds->texts ? std::vector<double>{} : values_of(*bounds);
    return ends.size() == 2 && std::isnormal(ends[1] - ends[0]) ? std::optional(ends[1] - ends[0])
                                                                : std::nullopt;
  }

  void require_even(const PlacedAxis& axis, const std::vector<double>& values, const CellLine& line,
                    double tolerance) const {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double even = line.centre(static_cast<std::int64_t>(i));
      if (line.step != 0 && std::abs(values[i] - even) <= tolerance) continue;
      throw UsageError(
          fmt::format("cannot write {}: a GeoTIFF's cells are evenly spaced, and the coordinate {} "
                      "is not. At index {} it is {:.9g}, where even steps "
                      "give {:.9g}. Write NetCDF or Zarr, or regrid the input.",
                      file_, quote(axis.coordinate->name), i, values[i], even));
    }
  }

  const Metadata& metadata_;
  std::string file_;
  const Warn& warn_;
  const Attributes* mapping_ = nullptr;
  std::optional<GeoTransform> declared_;
  PlacedAxis rows_;
  PlacedAxis cols_;
};

}  // namespace

Placement placement_of(const Metadata& metadata, const std::filesystem::path& file,
                       const Warn& warn) {
  return Placer(metadata, file, warn).place();
}

}  // namespace chunkrun
