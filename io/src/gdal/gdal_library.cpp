#include "gdal/gdal_library.hpp"

#include <fmt/format.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/python_package.hpp>
#include <chunkrun/core/units.hpp>
#include <vector>

namespace chunkrun::gdal {
namespace {

constexpr std::array<std::pair<ElementType, const char*>, 11> type_names{{
    {ElementType::uint8, "Byte"},
    {ElementType::int8, "Int8"},
    {ElementType::uint16, "UInt16"},
    {ElementType::int16, "Int16"},
    {ElementType::uint32, "UInt32"},
    {ElementType::int32, "Int32"},
    {ElementType::uint64, "UInt64"},
    {ElementType::int64, "Int64"},
    {ElementType::float32, "Float32"},
    {ElementType::float64, "Float64"},
    {ElementType::float32, "Float16"},
}};

// Each minor version has a name of its own, from 28 for GDAL 3.2 to 38 for 3.12.
SharedLibrary system_gdal() {
  for (int version = 50; version >= 28; --version) {
    if (SharedLibrary library(fmt::format("libgdal.so.{}", version).c_str()); library)
      return library;
  }
  return SharedLibrary("libgdal.so");
}

// The libraries in rasterio's wheel have no search path, so each loads only after those it needs.
void load_all_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> left(std::filesystem::directory_iterator(folder), {});
  const auto loads = [](const auto& file) {
    return static_cast<bool>(SharedLibrary(file.c_str()));
  };
  while (std::erase_if(left, loads) > 0) continue;
}

// The GDAL in rasterio's wheel knows where its data is only if it is told, as rasterio tells it.
SharedLibrary rasterio_gdal(const std::filesystem::path& file) {
  load_all_in(file.parent_path());
  SharedLibrary library(file.c_str());
  auto* const set_option = library.find<void(const char*, const char*)>("CPLSetConfigOption");
  auto* const set_proj_folders = library.find<void(Strings)>("OSRSetPROJSearchPaths");
  if (set_option == nullptr || set_proj_folders == nullptr) return library;
  if (const auto data = packaged_file("rasterio", "gdal_data"))
    set_option("GDAL_DATA", data->c_str());
  if (const auto data = packaged_file("rasterio", "proj_data"))
    set_proj_folders(std::array<const char*, 2>{data->c_str(), nullptr}.data());
  return library;
}

}  // namespace

SharedLibrary Library::load() {
  SharedLibrary library = system_gdal();
  const auto packaged = packaged_file("rasterio.libs", "libgdal");
  if (library || !packaged) return library;
  return rasterio_gdal(*packaged);
}

Library::Library() {
  // A program that has started GDAL itself keeps its drivers and its cache.
  if (!is_whole_ || driver_count() > 0) return;
  push_error_handler([](int, int, const char*) {}, nullptr);
  register_drivers();
  // By default GDAL's cache takes a twentieth of the machine's memory.
  set_cache_limit(4 * mebibyte);
  pop_error_handler();
  // Newer GDALs leave the cause of a failed write to libtiff, which prints it.
  using TiffHandler = void(const char*, const char*, std::va_list);
  if (auto* const set_handler = library_.find<TiffHandler*(TiffHandler*)>("TIFFSetErrorHandler")) {
    set_handler([](const char* /*module*/, const char* format, std::va_list arguments) {
      find()->report_error(failure, 1, format, arguments);
    });
  }
}

const Library* Library::find() {
  // Drivers are registered once for the process, and not by two threads at a time.
  static const Library library;
  return library.is_whole_ ? &library : nullptr;
}

void Library::require(const std::string& need) {
  if (find() != nullptr) return;
  throw UsageError(fmt::format(
      "{}, which needs GDAL 3.2 or later, and its library (libgdal) cannot be loaded. Install the "
      "package gdal-bin on Debian or Ubuntu, or {}.",
      need, site_packages() ? "run 'pip install rasterio'" : "gdal from conda-forge"));
}

int Library::code_of(ElementType type) const {
  if (type == ElementType::float16) type = ElementType::float32;
  for (const auto& [own, name] : type_names) {
    if (own == type && type_named(name) != 0) return type_named(name);
  }
  return type == ElementType::int8 ? type_named("Byte") : 0;
}

std::optional<ElementType> Library::type_of(Handle raster_band) const {
  const int code = band_type(raster_band);
  if (code == code_of(ElementType::int8) && code == code_of(ElementType::uint8)) {
    const char* kind = item(raster_band, "PIXELTYPE", "IMAGE_STRUCTURE");
    if (kind != nullptr && std::string_view(kind) == "SIGNEDBYTE") return ElementType::int8;
  }
  for (const auto& [type, name] : type_names) {
    if (code != 0 && code == type_named(name)) return type;
  }
  return std::nullopt;
}

void Library::allow_cache(std::int64_t bytes) const {
  if (cache_limit() < bytes) set_cache_limit(bytes);
}

}  // namespace chunkrun::gdal
