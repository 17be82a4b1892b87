#include "raster/raster_sources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <set>

#include "libhdf5/hdf5_api.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

// Their files describe services, or name datasets in ways that are not checked here.
constexpr std::array fetching_drivers{"DAAS",     "EEDAI",         "GDALG",   "GeoRaster",
                                      "GTI",      "HTTP",          "JPIPKAK", "KMLSUPEROVERLAY",
                                      "MRF",      "NGW",           "OGCAPI",  "PLMOSAIC",
                                      "PLSCENES", "PostGISRaster", "STACIT",  "STACTA",
                                      "WCS",      "WMS",           "WMTS"};
constexpr std::array libhdf5_drivers{"BAG",  "HDF5", "HDF5Image", "KEA",
                                     "S102", "S104", "S111",      "netCDF"};

std::optional<std::string> shortfall(const fs::path& file, long double needed) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  if (error || static_cast<long double>(size) >= needed) return std::nullopt;
  return fmt::format("it has {} bytes, and its cells need {:.0f}", size,
                     static_cast<double>(needed));
}

// The file in a name such as NETCDF:"a.nc":z or HDF5:a.h5://z. Empty for any other.
std::string file_of_subdataset(const std::string& name) {
  const std::size_t colon = name.find(':');
  if (colon == std::string::npos ||
      !contains(std::array{"netcdf", "hdf5"}, lower_case(name.substr(0, colon))))
    return {};
  const std::string rest = name.substr(colon + 1);
  if (rest.starts_with('"')) return rest.substr(1, rest.find('"', 1) - 1);
  // In NETCDF:http://host/a.nc:z, what comes before the next colon is no file.
  return contains(std::array{"http", "https"}, rest.substr(0, rest.find(':')))
             ? rest
             : rest.substr(0, rest.find(':'));
}

class SourceFinder {
 public:
  explicit SourceFinder(const fs::path& top) : top_(top) { found_.driver = visit(top); }

  RasterSources found() && { return std::move(found_); }

 private:
  [[noreturn]] void refuse_source(const std::string& source, const std::string& problem) const {
    throw UsageError(fmt::format("cannot read {}: its source {} {}", quote(top_.string()),
                                 quote(source), problem));
  }

  // Returns its driver.
  std::string visit(const fs::path& file) {
    const gdal::Handle handle =
        gdal_->identify(gdal::name_for(file).c_str(), gdal::as_raster, nullptr, nullptr);
    std::string driver = handle == nullptr ? "" : gdal_->description(handle);
    if (contains(fetching_drivers, driver)) {
      const std::string problem = fmt::format(
          "is for GDAL's {} driver, which may fetch cells from elsewhere, and only local files are "
          "read. Copy the cells to a file with gdal_translate.",
          driver);
      if (file != top_) refuse_source(file.string(), problem);
      throw UsageError(fmt::format("{} {}", quote(file.string()), problem));
    }
    if (contains(libhdf5_drivers, driver)) found_.needs_lock = true;
    // GDAL opens these with any driver.
    for (const char* suffix : {".msk", ".ovr"}) {
      std::error_code error;
      if (fs::is_regular_file(file.string() + suffix, error)) visit(file.string() + suffix);
    }
    if (driver == "VRT") visit_mosaic(file);
    return driver;
  }

  void visit_mosaic(const fs::path& file) {
    std::error_code error;
    const fs::path real = fs::canonical(file, error);
    constexpr std::size_t deepest = 32;
    if (std::ranges::count(open_mosaics_, real) > 0 || open_mosaics_.size() == deepest)
      refuse_source(file.string(), "is a mosaic that includes itself, or is nested too deeply.");
    const gdal::Session parser;
    const std::unique_ptr<gdal::XmlNode, void (*)(gdal::XmlNode*)> root(
        parser->parse_xml_file(gdal::name_for(file).c_str()), parser->free_xml);
    parser.check(root ? 0 : 1);
    const hdf5::Lock lock;
    open_mosaics_.push_back(real);
    for (const gdal::XmlNode* node = root.get(); node != nullptr; node = node->next)
      visit_element(*node, *node);
    open_mosaics_.pop_back();
  }

  // GDAL takes an attribute for an element of the same name, in either case.
  void visit_element(const gdal::XmlNode& element, const gdal::XmlNode& dataset) {
    const bool is_raw =
        lower_case(gdal_->xml_value(&element, "subClass", "")) == "vrtrawrasterband";
    for (const gdal::XmlNode* node = element.child; node != nullptr; node = node->next) {
      if (node->kind == gdal::XmlNode::text) continue;
      const std::string key = lower_case(node->value);
      if (key != "sourcefilename" && key != "sourcedataset") {
        visit_element(*node, dataset);
        continue;
      }
      // Those of warps and raw bands are opened once for all handles.
      if (is_raw || key == "sourcedataset") found_.needs_lock = true;
      const fs::path source = find_source(*node, is_raw);
      if (is_raw) require_raw_cells(source, element, dataset);
      add_source(source, is_raw);
    }
  }

  fs::path find_source(const gdal::XmlNode& node, bool is_raw) {
    const std::string name = gdal_->xml_value(&node, "", "");
    const std::string inner = file_of_subdataset(name);
    const std::string& path = inner.empty() ? name : inner;
    if (path.starts_with("/vsi") || path.find("://") != std::string::npos) {
      refuse_source(name,
                    "is not a local file, and only those are read. Download or unpack it, and "
                    "build the mosaic again.");
    }
    // GDAL reads it as a number, but for a raw band as a word.
    const std::string flag = lower_case(gdal_->xml_value(&node, "relativeToVRT", ""));
    const bool is_relative = is_raw ? !contains(std::array{"0", "no", "off", "false"}, flag)
                                    : parse_integer(trimmed(flag)).value_or(0) != 0;
    fs::path source = is_relative ? open_mosaics_.back().parent_path() / path : fs::path(path);
    std::error_code error;
    if (!fs::is_regular_file(source, error)) {
      refuse_source(source.string(),
                    "is missing, or is not an ordinary file. Put it back, or build the mosaic "
                    "again without it.");
    }
    return source;
  }

  void add_source(const fs::path& source, bool is_raw) {
    std::error_code error;
    const fs::path real = fs::canonical(source, error);
    const bool includes_itself = std::ranges::count(open_mosaics_, real) > 0;
    if (!seen_.insert(real).second && !includes_itself) return;
    found_.files.push_back(source);
    if (is_raw) return;
    const std::string driver = visit(source);
    if (driver.empty()) refuse_source(source.string(), "is in no format that GDAL reads.");
    if (driver != "ENVI") return;
    const gdal::Session gdal;
    if (const auto problem = shortfall_of(gdal, open_local_raster(gdal, source).get(), source))
      refuse_source(source.string(), fmt::format("is cut short: {}.", *problem));
  }

  // GDAL reads zeros past the end of a raw band's file.
  void require_raw_cells(const fs::path& source, const gdal::XmlNode& band,
                         const gdal::XmlNode& dataset) const {
    const auto number = [&](const gdal::XmlNode& node, const char* key, long double otherwise) {
      const auto value = parse_integer(trimmed(gdal_->xml_value(&node, key, "")));
      return value ? static_cast<long double>(*value) : otherwise;
    };
    const long double cell =
        gdal_->type_bytes(gdal_->type_named(gdal_->xml_value(&band, "dataType", "Byte")));
    const long double cols = number(dataset, "rasterXSize", 1);
    const long double by_col = number(band, "PixelOffset", cell);
    const long double by_row = number(band, "LineOffset", by_col * cols);
    const long double needed = number(band, "ImageOffset", 0) + cell +
                               std::max(by_col, 0.0L) * (cols - 1) +
                               std::max(by_row, 0.0L) * (number(dataset, "rasterYSize", 1) - 1);
    if (const std::optional<std::string> problem = shortfall(source, needed))
      refuse_source(source.string(), fmt::format("is cut short: {}.", *problem));
  }

  // Its errors are not looked at, since drivers report some for files that are not theirs.
  gdal::Session gdal_;
  fs::path top_;
  RasterSources found_;
  std::vector<fs::path> open_mosaics_;
  std::set<fs::path> seen_;
};

}  // namespace

RasterSources sources_of(const fs::path& file) {
  return SourceFinder(file).found();
}

gdal::Dataset open_local_raster(const gdal::Session& gdal, const fs::path& file) {
  std::vector<const char*> drivers;
  for (int index = 0; index < gdal->driver_count(); ++index) {
    const char* name = gdal->description(gdal->driver_at(index));
    if (!contains(fetching_drivers, name)) drivers.push_back(name);
  }
  drivers.push_back(nullptr);
  constexpr unsigned flags = gdal::as_raster | gdal::with_reasons | gdal::hashed;
  return gdal::adopt(
      gdal, gdal->open(gdal::name_for(file).c_str(), flags, drivers.data(), nullptr, nullptr));
}

std::optional<std::string> shortfall_of(const gdal::Session& gdal, gdal::Handle dataset,
                                        const fs::path& file) {
  const auto header = [&](const char* key) {
    return parse_integer(trimmed(gdal::text_of(gdal->item(dataset, key, "ENVI")))).value_or(0);
  };
  if (gdal::text_of(gdal->description(gdal->driver_of(dataset))) != "ENVI" ||
      gdal->band_count(dataset) == 0 || header("file_compression") != 0)
    return std::nullopt;
  const long double cell = gdal->type_bytes(gdal->band_type(gdal->band(dataset, 1)));
  return shortfall(file,
                   cell * gdal->rows(dataset) * gdal->cols(dataset) * gdal->band_count(dataset) +
                       static_cast<long double>(header("header_offset")));
}

}  // namespace chunkrun
