#include "files/file_signature.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/file_unavailable.hpp>
#include <cstdio>
#include <memory>

namespace chunkrun {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

struct OtherFormat {
  std::string_view signature;
  std::string_view name;
  std::string_view command;  // The input and the output follow.
  std::string_view extension;
};

constexpr std::array<OtherFormat, 2> other_formats{{
    {"\x0e\x03\x13\x01", "an HDF4", "gdalmdimtranslate -of netCDF", ".nc"},
    {"\x93NUMPY", "a NumPy",
     "python3 -c \"import sys, h5py, numpy; h5py.File(sys.argv[2], 'x')['data'] = "
     "numpy.load(sys.argv[1], mmap_mode='r')\"",
     ".h5"},
}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 11> raster_formats{{
    {"II*\0"sv, "a TIFF"},
    {"MM\0*"sv, "a TIFF"},
    {"II+\0"sv, "a TIFF"},
    {"MM\0+"sv, "a TIFF"},
    {"GRIB", "a GRIB"},
    {"<VRTDataset", "a VRT"},
    {"\x89PNG", "a PNG"},
    {"\xff\xd8\xff", "a JPEG"},
    {"\0\0\0\x0cjP"sv, "a JPEG 2000"},
    {"EHFA_HEADER_TAG", "an ERDAS IMAGINE"},
    {"ncols ", "an ESRI ASCII"},
}};

// No program will take it for an option.
std::string operand(const fs::path& path) {
  return shell_word((path.string().starts_with('-') ? "." / path : path).string());
}

// The converters would overwrite a file that exists.
fs::path unused_name(const fs::path& path, std::string_view extension) {
  fs::path name = fs::path(path).replace_extension(extension);
  std::error_code error;
  for (int copy = 2; fs::exists(name, error); ++copy)
    name.replace_filename(fmt::format("{}-{}{}", path.stem().string(), copy, extension));
  return name;
}

}  // namespace

std::string signature_of(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    throw UsageError(fmt::format("cannot read {}: it is {}.", quote(path.string()),
                                 fs::is_directory(status) ? "a folder" : "not an ordinary file"));
  }
  const Stream file = open_to_read(path.c_str());
  if (const int code = errno; !file) {
    const std::string problem =
        fmt::format("cannot read {}: {}.", quote(path.string()), describe_errno(code));
    if (code == ENOENT || code == ENOTDIR) throw UsageError(problem + " Check the path.");
    throw FileUnavailable(problem);
  }
  std::string signature(16, '\0');
  signature.resize(std::fread(signature.data(), 1, signature.size(), file.get()));
  if (std::ferror(file.get()) != 0) {
    throw IoError(fmt::format("cannot read {}: {}.", quote(path.string()),
                              std::generic_category().message(errno)));
  }
  return signature;
}

bool is_netcdf3(std::string_view signature) {
  return signature.starts_with("CDF\1") || signature.starts_with("CDF\2") ||
         signature.starts_with("CDF\5");
}

bool is_hdf5(const fs::path& path) {
  constexpr std::string_view wanted = "\x89HDF\r\n\x1a\n";
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // libhdf5 has the better words for why a file cannot be opened.
  if (file.get() < 0) return true;
  // It may follow a user's block, whose size is a power of two.
  std::string found(wanted.size(), '\0');
  for (std::int64_t offset = 0; found != wanted; offset = std::max<std::int64_t>(2 * offset, 512)) {
    if (const int code = move_all(pread, file, found.data(), std::ssize(found), offset); code != 0)
      return code != end_of_file;
  }
  return true;
}

std::string_view raster_kind(std::string_view signature) {
  for (const auto& [start, kind] : raster_formats) {
    if (signature.starts_with(start)) return kind;
  }
  return {};
}

bool needs_converting(std::string_view signature) {
  return signature.empty() || signature.starts_with("MATLAB 5") ||
         std::ranges::any_of(other_formats, [&](const OtherFormat& format) {
           return signature.starts_with(format.signature);
         });
}

void refuse_format(const fs::path& path, std::string_view signature) {
  for (const OtherFormat& format : other_formats) {
    if (!signature.starts_with(format.signature)) continue;
    throw UsageError(fmt::format(
        "{} is {} file, which cannot be read. Convert it with:\n  {} {} {}", quote(path.string()),
        format.name, format.command, operand(path), operand(unused_name(path, format.extension))));
  }
  std::string_view remedy =
      "Inputs must be HDF5, NetCDF, Zarr, or a raster such as GeoTIFF that GDAL is installed to "
      "read.";
  if (signature.empty()) remedy = "It is empty.";
  if (signature.starts_with("MATLAB 5")) remedy = "In MATLAB, save it again with '-v7.3'.";
  if (signature.starts_with("\x1f\x8b")) remedy = "It is compressed, so run gunzip on it first.";
  throw UsageError(fmt::format("{} is not an HDF5 file. {}", quote(path.string()), remedy));
}

}  // namespace chunkrun
