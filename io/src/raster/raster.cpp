#include "raster/raster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>

#include "cf/cf_decoding.hpp"
#include "libhdf5/hdf5_api.hpp"

namespace chunkrun {
namespace {

// Converters leave some of these behind, which no longer describe the cells or name anything.
bool is_stale_tag(const std::string& name) {
  constexpr std::array names{
      "TIFFTAG_MINSAMPLEVALUE", "TIFFTAG_MAXSAMPLEVALUE", "chunkrun_format", "coordinates",
      "grid_mapping",           "GeoTransform",           "actual_range"};
  return contains(names, name) || contains(cf_encoding_names, name) ||
         name.starts_with("STATISTICS_") || name.starts_with("NETCDF_");
}

Attributes tags_of(const gdal::Session& gdal, gdal::Handle object) {
  Attributes tags;
  for (gdal::Strings item = gdal->items(object, nullptr); item != nullptr && *item != nullptr;
       ++item) {
    const std::string_view text = *item;
    const std::size_t sign = text.find('=');
    std::string name(text.substr(0, sign));
    if (sign != std::string_view::npos && !name.empty() && !is_stale_tag(name))
      tags.push_back({std::move(name), std::string(text.substr(sign + 1))});
  }
  return tags;
}

// Empty if the type cannot hold it.
template <class Number>
std::optional<Numbers> as_cell(Number value, ElementType type) {
  Numbers cell{type, std::vector<std::byte>(static_cast<std::size_t>(size_of(type)))};
  store_cells(&value, element_type_of<Number>(), 1, cell.bytes.data(), type);
  if (is_integer(type) && number_at(cell.bytes.data(), type) != value) return std::nullopt;
  return cell;
}

std::optional<Numbers> nodata_of(const gdal::Session& gdal, gdal::Handle band, ElementType type) {
  int is_set = 0;
  std::optional<Numbers> cell =
      type == ElementType::int64    ? as_cell(gdal->int64_nodata(band, &is_set), type)
      : type == ElementType::uint64 ? as_cell(gdal->uint64_nodata(band, &is_set), type)
                                    : as_cell(gdal->nodata(band, &is_set), type);
  return is_set != 0 ? cell : std::nullopt;
}

Attributes encoding_of(const gdal::Session& gdal, gdal::Handle band, ElementType type) {
  Attributes encoding;
  if (const std::optional<Numbers> nodata = nodata_of(gdal, band, type)) {
    encoding.push_back({"_FillValue", *nodata});
    // Writers round the text of float32's extremes, and GDAL takes any such cell for missing.
    constexpr double nearly_extreme = 3.4e38;
    const long double value = number_at(nodata->bytes.data(), type);
    if (type == ElementType::float32 && std::abs(value) > nearly_extreme &&
        std::abs(value) < std::numeric_limits<float>::max()) {
      encoding.push_back({value < 0 ? "valid_min" : "valid_max",
                          as_cell(value < 0 ? -nearly_extreme : nearly_extreme, type).value()});
    }
  }
  if (const double scale = gdal->scale(band, nullptr); scale != 1)
    encoding.push_back(number_attribute("scale_factor", scale));
  if (const double offset = gdal->offset(band, nullptr); offset != 0)
    encoding.push_back(number_attribute("add_offset", offset));
  return encoding;
}

// Red, green, blue and alpha for each of up to 256 values.
void add_palette(const gdal::Session& gdal, gdal::Handle band, Attributes& tags) {
  const gdal::Handle palette = gdal->palette(band);
  if (palette == nullptr) return;
  Numbers parts{ElementType::uint8};
  for (int index = 0; index < std::min(gdal->colour_count(palette), 256); ++index) {
    gdal::Colour colour{};
    if (gdal->colour(palette, index, &colour) == 0) return;
    for (const std::int16_t part : colour.parts)
      parts.bytes.push_back(static_cast<std::byte>(part));
  }
  if (!parts.bytes.empty()) tags.push_back({"color_table", std::move(parts)});
}

RasterBand band_of(const gdal::Session& gdal, gdal::Handle dataset, int number, ElementType type) {
  const gdal::Handle handle = gdal->band(dataset, number);
  const int mask = gdal->mask_flags(handle);
  RasterBand band{.number = number,
                  .type = type,
                  .encoding = encoding_of(gdal, handle, type),
                  .has_mask = (mask & gdal::all_valid) == 0 && mask != gdal::by_nodata,
                  .name = gdal::text_of(gdal->description(handle)),
                  .units = gdal::text_of(gdal->units(handle)),
                  .tags = tags_of(gdal, handle)};
  add_palette(gdal, handle, band.tags);
  const int role = gdal->colour_role(handle);
  if (band.name.empty() && role >= gdal::red && role <= gdal::alpha)
    band.name =
        std::array{"red", "green", "blue", "alpha"}[static_cast<std::size_t>(role - gdal::red)];
  if (band.units.empty()) band.units = units_in(band.tags);
  // As in "[m/s]".
  if (const std::string units = text_in(band.tags, "GRIB_UNIT");
      band.units.empty() && units.size() > 2)
    band.units = units.substr(1, units.size() - 2);
  erase_attributes(band.tags, {"units"});
  return band;
}

bool have_same_numbers(const Attributes& a, const Attributes& b, const char* name) {
  return std::ranges::equal(
      numbers_in(a, name), numbers_in(b, name),
      [](long double x, long double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

}  // namespace

Raster::Raster(const std::filesystem::path& file, RasterSources found)
    : path(file), sources(std::move(found)), watched(file), files{file} {
  std::optional<hdf5::Lock> lock;
  if (sources.needs_lock) lock.emplace();
  const gdal::Session gdal;
  const gdal::Dataset dataset = open_local_raster(gdal, path);
  if (gdal->band_count(dataset.get()) == 0) {
    throw UsageError(fmt::format(
        "{} has no bands of its own. If gdalinfo lists subdatasets in it, copy one to a file with "
        "gdal_translate.",
        quote(path.string())));
  }
  if (const std::optional<std::string> problem = shortfall_of(gdal, dataset.get(), path))
    throw gdal::Failure(*problem);
  describe(gdal, dataset.get());
  gdal.check();
  find_place(dataset.get());

  files.insert(files.end(), sources.files.begin(), sources.files.end());
  if (sources.driver == "VRT") return;
  const std::unique_ptr<char*, void (*)(char**)> own(gdal->files(dataset.get()),
                                                     gdal->free_strings);
  for (gdal::Strings name = own.get(); name != nullptr && *name != nullptr; ++name) {
    std::error_code error;
    if (*name != gdal::name_for(path) && std::filesystem::is_regular_file(*name, error))
      files.emplace_back(*name);
  }
}

void Raster::describe(const gdal::Session& gdal, gdal::Handle dataset) {
  const auto structure = [&](const char* key) {
    return lower_case(gdal::text_of(gdal->item(dataset, key, "IMAGE_STRUCTURE")));
  };
  const gdal::Handle driver = gdal->driver_of(dataset);
  sources.driver = gdal->description(driver);
  format = structure("LAYOUT") == "cog"
               ? "cloud-optimised GeoTIFF"
               : gdal::text_of(gdal->item(driver, "DMD_LONGNAME", nullptr));
  codec = structure("COMPRESSION").empty() ? "none" : structure("COMPRESSION");
  shape = {gdal->rows(dataset), gdal->cols(dataset)};
  int block_rows = 0;
  int block_cols = 0;
  gdal->block_size(gdal->band(dataset, 1), &block_cols, &block_rows);
  block = {std::max(block_rows, 1), std::max(block_cols, 1)};
  tags = tags_of(gdal, dataset);
  for (int number = 1; number <= gdal->band_count(dataset); ++number) {
    const std::optional<ElementType> type = gdal->type_of(gdal->band(dataset, number));
    if (!type) {
      throw UsageError(
          fmt::format("{} holds complex numbers. Copy their amplitude to a file with "
                      "'gdal_translate DERIVED_SUBDATASET:AMPLITUDE:IN OUT.tif'.",
                      quote(path.string())));
    }
    bands.push_back(band_of(gdal, dataset, number, *type));
  }
  is_interleaved = bands.size() > 1 && structure("INTERLEAVE") == "pixel";
}

// The cells are of use even if PROJ fails on their system.
void Raster::find_place(gdal::Handle dataset) {
  const auto warn = [&](const std::string& problem) {
    warnings.push_back(fmt::format("{} {}", quote(path.string()), problem));
  };
  const gdal::Session gdal;
  std::array<double, 6> terms{};
  // Some drivers give the identity for a file that has none.
  if (gdal->transform(dataset, terms.data()) == 0 &&
      terms != std::array<double, 6>{0, 1, 0, 0, 0, 1})
    transform = {terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]};
  if (transform && !transform->is_valid()) {
    transform.reset();
    warn(
        "has a transform that gives its cells no size or place, and so is ignored. Mend it with "
        "gdal_edit.py.");
  }
  if (!transform &&
      (gdal->control_point_count(dataset) > 0 || gdal->items(dataset, "RPC") != nullptr))
    warn(
        "is placed only by control points or a sensor model, which outputs lack. Warp it first "
        "with gdalwarp.");
  try {
    system = gdal::cf_system_of(gdal->system(dataset));
    if (system.mapping.empty()) gdal.check(gdal.proj_error() ? 1 : 0);
  } catch (const gdal::Failure& failure) {
    system = gdal::cf_system_of(nullptr);
    warn(fmt::format("has a coordinate system that GDAL cannot read, and that outputs lack: {}.",
                     failure.what()));
  }
}

BandStack::BandStack(std::shared_ptr<const Raster> whole, std::vector<RasterBand> chosen,
                     bool is_raw)
    : raster(std::move(whole)), bands(std::move(chosen)), type(bands.front().type) {
  const auto differ_in = [&](const char* name) {
    return std::ranges::any_of(bands, [&](const RasterBand& band) {
      return !have_same_numbers(band.encoding, bands.front().encoding, name);
    });
  };
  const bool differ_in_packing = differ_in("scale_factor") || differ_in("add_offset");
  const bool differ_in_nodata = differ_in("_FillValue");
  encoding = bands.front().encoding;
  if (differ_in_packing) erase_attributes(encoding, {"scale_factor", "add_offset"});
  if (differ_in_nodata) erase_attributes(encoding, {"_FillValue", "valid_min", "valid_max"});
  // The compute type is not known here, and float64 serves either.
  bool needs_float64 = !is_raw && (differ_in_packing || has_attribute(encoding, "scale_factor") ||
                                   has_attribute(encoding, "add_offset"));
  is_decoded = !is_raw && (differ_in_packing || differ_in_nodata);
  for (RasterBand& band : bands) {
    if (is_raw) band.encoding.clear();
    band.has_mask = band.has_mask && !is_raw;
    is_decoded = is_decoded || band.has_mask || band.type != type;
    needs_float64 = needs_float64 || compute_type_for(band.type) == ElementType::float64;
  }
  if (!is_decoded) return;
  type = needs_float64 ? ElementType::float64 : ElementType::float32;
  if (!is_raw) encoding.clear();
}

std::int64_t BandStack::block_bytes() const {
  return product_of({raster->block.rows, raster->block.cols, size_of(type),
                     raster->is_interleaved ? std::ssize(raster->bands) : 1});
}

Sides BandStack::with_bands(std::int64_t band_count, Shape grid) const {
  return bands.size() > 1 ? Sides{band_count, grid.rows, grid.cols} : Sides{grid.rows, grid.cols};
}

}  // namespace chunkrun
