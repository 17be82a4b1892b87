#include "gdal/coordinate_system.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <cstring>
#include <numbers>

#include "gdal/session.hpp"
#include "ground/grid_mapping.hpp"

namespace chunkrun::gdal {
namespace {

constexpr const char* central_meridian = "longitude_of_central_meridian";
constexpr const char* origin_longitude = "longitude_of_projection_origin";
constexpr const char* pole_longitude = "straight_vertical_longitude_from_pole";
constexpr const char* origin_latitude = "latitude_of_projection_origin";
constexpr const char* meridian_scale = "scale_factor_at_central_meridian";
constexpr const char* origin_scale = "scale_factor_at_projection_origin";
constexpr const char* parallels = "standard_parallel";
constexpr const char* view_height = "perspective_point_height";

struct Projection {
  std::string_view cf_name;
  std::string_view proj_name;
  /// Empty unless its parameters in WKT are just CF's.
  std::string_view wkt_name;
  /// What it must have. The longitude comes first.
  std::array<const char*, 3> parameters;
};

// From appendix F of the CF conventions.
constexpr std::array<Projection, 12> projections{{
    {"transverse_mercator",
     "tmerc",
     "Transverse_Mercator",
     {central_meridian, origin_latitude, meridian_scale}},
    {"lambert_conformal_conic",
     "lcc",
     "Lambert_Conformal_Conic_2SP",
     {central_meridian, origin_latitude, parallels}},
    {"albers_conical_equal_area",
     "aea",
     "Albers_Conic_Equal_Area",
     {central_meridian, origin_latitude, parallels}},
    {"lambert_azimuthal_equal_area",
     "laea",
     "Lambert_Azimuthal_Equal_Area",
     {origin_longitude, origin_latitude}},
    {"azimuthal_equidistant", "aeqd", "Azimuthal_Equidistant", {origin_longitude, origin_latitude}},
    {"orthographic", "ortho", "Orthographic", {origin_longitude, origin_latitude}},
    {"sinusoidal", "sinu", "Sinusoidal", {origin_longitude}},
    {"stereographic", "stere", "", {origin_longitude, origin_latitude}},
    {"polar_stereographic", "stere", "", {pole_longitude, origin_latitude}},
    {"mercator", "merc", "", {origin_longitude}},
    {"lambert_cylindrical_equal_area", "cea", "", {central_meridian}},
    {"geostationary", "geos", "", {origin_longitude, view_height}},
}};

double degrees_in_unit(const Session& gdal, Handle system) {
  const double degrees = gdal->angular_unit(system, nullptr) * (180 / std::numbers::pi);
  return std::abs(degrees - 1) < 1e-9 ? 1 : degrees;
}

std::string wkt_of(const Session& gdal, Handle system) {
  char* text = nullptr;
  const int status =
      gdal->write_wkt(system, &text, list_of({"FORMAT=WKT2_2018", "MULTILINE=NO"}).data());
  const std::unique_ptr<void, void (*)(void*)> owned(text, gdal->free);
  if (status != 0) gdal.check(status);
  return text_of(text);
}

void add_ellipsoid(const Session& gdal, Handle system, Attributes& mapping) {
  const double flattening = gdal->inverse_flattening(system, nullptr);
  mapping.push_back(number_attribute(flattening == 0 ? "earth_radius" : "semi_major_axis",
                                     gdal->semi_major_axis(system, nullptr)));
  if (flattening != 0) mapping.push_back(number_attribute("inverse_flattening", flattening));
  mapping.push_back(
      number_attribute("longitude_of_prime_meridian", gdal->prime_meridian(system, nullptr)));
}

void add_projection(const Session& gdal, Handle system, Attributes& mapping) {
  const std::string name = text_of(gdal->system_node(system, "PROJECTION", 0));
  const auto* projection = std::ranges::find(projections, name, &Projection::wkt_name);
  // An extension says that the parameters alone would mislead.
  if (name.empty() || projection == projections.end() || degrees_in_unit(gdal, system) != 1 ||
      gdal->system_node(system, "EXTENSION", 0) != nullptr)
    return;
  const auto parameter = [&](const char* key, double otherwise = 0) {
    return gdal->projection_parameter(system, key, otherwise, nullptr);
  };
  mapping.push_back({"grid_mapping_name", std::string(projection->cf_name)});
  const auto add = [&](const char* key, double value) {
    if (std::ranges::count(projection->parameters, key) > 0)
      mapping.push_back(number_attribute(key, value));
  };
  add(projection->parameters[0], parameter("central_meridian", parameter("longitude_of_center")));
  add(origin_latitude, parameter("latitude_of_origin", parameter("latitude_of_center")));
  add(meridian_scale, parameter("scale_factor", 1));
  if (projection->parameters[2] == parallels) {
    const std::array both{parameter("standard_parallel_1"), parameter("standard_parallel_2")};
    Numbers numbers{ElementType::float64, std::vector<std::byte>(sizeof both)};
    std::memcpy(numbers.bytes.data(), both.data(), sizeof both);
    mapping.push_back({parallels, std::move(numbers)});
  }
  for (const char* key : {"false_easting", "false_northing"})
    mapping.push_back(number_attribute(key, parameter(key) / gdal->linear_unit(system, nullptr)));
  add_ellipsoid(gdal, system, mapping);
}

std::string length_unit_named(double metres) {
  if (metres == 1) return "m";
  if (std::abs(metres / (1200.0 / 3937) - 1) < 1e-9) return "US_survey_foot";
  return metres == 0.3048 ? "ft" : fmt::format("{} m", metres);
}

// A grid mapping's parameters as a PROJ string.
class ProjString {
 public:
  ProjString(const Attributes& mapping, double metres_in_coordinate) : mapping_(mapping) {
    const std::string name(trimmed(text_in(mapping, "grid_mapping_name")));
    if (name == "latitude_longitude") {
      text_ = "+proj=longlat";
    } else {
      add_projection(name);
      add("x_0", number("false_easting").value_or(0) * metres_in_coordinate);
      add("y_0", number("false_northing").value_or(0) * metres_in_coordinate);
      text_ += " +units=m";
    }
    add_datum();
  }

  const std::string& text() const { return text_; }
  bool assumes_datum() const { return assumes_datum_; }

 private:
  std::optional<double> number(const char* name, std::size_t place = 0) const {
    const std::vector<long double> numbers = written_numbers_in(mapping_, name);
    return place < numbers.size() ? std::optional(static_cast<double>(numbers[place]))
                                  : std::nullopt;
  }

  // Writers differ on which of several names a projection takes.
  std::optional<double> any_of(std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      if (const std::optional<double> value = number(name)) return value;
    }
    return std::nullopt;
  }

  void add(const char* key, std::optional<double> value) {
    if (value) text_ += fmt::format(" +{}={}", key, *value);
  }

  void add_projection(const std::string& name) {
    const auto* projection = std::ranges::find(projections, name, &Projection::cf_name);
    if (projection == projections.end())
      throw Failure(fmt::format("its grid mapping {} has no crs_wkt", quote(name)));
    const char* const own_longitude = projection->parameters[0];
    const auto longitude = any_of({own_longitude, central_meridian, origin_longitude});
    const auto scale = any_of({meridian_scale, origin_scale});
    for (const char* needed : projection->parameters) {
      if (needed == nullptr || number(needed) || (needed == own_longitude && longitude) ||
          (needed == meridian_scale && scale))
        continue;
      throw Failure(fmt::format("its grid mapping {} has no {}", quote(name), needed));
    }
    text_ = fmt::format("+proj={}", projection->proj_name);
    add("lon_0", longitude);
    add("lat_0", number(origin_latitude));
    add("h", number(view_height));
    if (projection->parameters[2] == parallels) {
      add("lat_1", number(parallels));
      add("lat_2", number(parallels, 1) ? number(parallels, 1) : number(parallels));
    } else {
      add(number(parallels) ? "lat_ts" : "k_0", number(parallels) ? number(parallels) : scale);
    }
    if (lower_case(text_in(mapping_, "sweep_angle_axis")) == "x" ||
        lower_case(text_in(mapping_, "fixed_angle_axis")) == "y")
      text_ += " +sweep=x";
  }

  void add_datum() {
    std::optional<double> radius = any_of({"semi_major_axis", "earth_radius"});
    // Some files give the Earth's in kilometres.
    const double to_metres = radius && std::abs(*radius / 6371 - 1) < 0.01 ? 1000 : 1;
    if (radius) *radius *= to_metres;
    const double flattening = number("inverse_flattening").value_or(0);
    const std::optional<double> minor = number("semi_minor_axis");
    const std::vector<long double> shift = written_numbers_in(mapping_, "towgs84");
    assumes_datum_ = !radius;
    if (!radius || (radius == 6378137 && std::abs(flattening - 298.257223563) < 1e-7)) {
      text_ += shift.empty() ? " +datum=WGS84" : " +ellps=WGS84";
    } else if (flattening > 0 || minor) {
      add("a", radius);
      add(flattening > 0 ? "rf" : "b", flattening > 0 ? flattening : minor.value_or(0) * to_metres);
    } else {
      add("R", radius);
    }
    if (!shift.empty())
      text_ += fmt::format(" +towgs84={}",
                           fmt::join(std::vector<double>(shift.begin(), shift.end()), ","));
    if (const double meridian = number("longitude_of_prime_meridian").value_or(0); meridian != 0)
      add("pm", meridian);
  }

  const Attributes& mapping_;
  std::string text_;
  bool assumes_datum_ = false;
};

}  // namespace

CfSystem cf_system_of(Handle system) {
  CfSystem cf{.x = {{"axis", "X"}}, .y = {{"axis", "Y"}}};
  if (system == nullptr) return cf;
  const Session gdal;
  const std::string wkt = wkt_of(gdal, system);
  cf.mapping = {{"crs_wkt", wkt}, {"spatial_ref", wkt}};
  const auto add = [&](const char* key, const std::string& of_x, const std::string& of_y) {
    cf.x.push_back({key, of_x});
    cf.y.push_back({key, of_y});
  };
  if (gdal->is_geographic(system) == 0) {
    const std::string units = length_unit_named(gdal->linear_unit(system, nullptr));
    add("standard_name", "projection_x_coordinate", "projection_y_coordinate");
    add("long_name", "x coordinate of projection", "y coordinate of projection");
    add("units", units, units);
    if (gdal->is_projected(system) != 0) add_projection(gdal, system, cf.mapping);
  } else if (const double degrees = degrees_in_unit(gdal, system); degrees != 1) {
    add("units", fmt::format("{} degrees", degrees), fmt::format("{} degrees", degrees));
  } else if (gdal->is_derived_geographic(system) != 0) {
    add("standard_name", "grid_longitude", "grid_latitude");
    add("units", "degrees", "degrees");
  } else {
    add("standard_name", "longitude", "latitude");
    add("long_name", "longitude", "latitude");
    add("units", "degrees_east", "degrees_north");
    cf.mapping.push_back({"grid_mapping_name", "latitude_longitude"});
    add_ellipsoid(gdal, system, cf.mapping);
  }
  return cf;
}

System system_of(const Attributes& mapping, double metres_in_coordinate) {
  const Session gdal;
  const std::unique_ptr<void, void (*)(Handle)> system(gdal->new_system(nullptr),
                                                       gdal->free_system);
  System result;
  const std::string text = system_in(mapping);
  // GDAL would take a path for a file that holds the system.
  const bool is_path =
      text.find_first_of("[+") == std::string::npos && text.find('/') != std::string::npos;
  if (text.empty() || is_path || gdal->read_system(system.get(), text.c_str()) != 0) {
    if (!has_attribute(mapping, "grid_mapping_name"))
      throw Failure("GDAL cannot read the coordinate system in its grid mapping");
    const ProjString made(mapping, metres_in_coordinate);
    if (gdal->read_system(system.get(), made.text().c_str()) != 0)
      throw Failure(
          fmt::format("its grid mapping amounts to {}, which PROJ refuses", quote(made.text())));
    result.assumes_datum = made.assumes_datum();
  }
  result.wkt = wkt_of(gdal, system.get());
  result.is_geographic = gdal->is_geographic(system.get()) != 0;
  result.unit = result.is_geographic ? degrees_in_unit(gdal, system.get())
                                     : gdal->linear_unit(system.get(), nullptr);
  return result;
}

}  // namespace chunkrun::gdal
