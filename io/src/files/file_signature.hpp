#pragma once

#include <filesystem>
#include <string>
#include <string_view>

/// Telling a file's format from its first bytes.
namespace chunkrun {

/// Throws UsageError with the system's reason if the file cannot be read.
std::string signature_of(const std::filesystem::path& path);

bool is_netcdf3(std::string_view signature);
bool is_hdf5(const std::filesystem::path& path);

/// For example "a TIFF", if that is one of the common formats that GDAL reads. Otherwise empty.
std::string_view raster_kind(std::string_view signature);

/// Whether it is known to be in no format that can be read.
bool needs_converting(std::string_view signature);

/// Throws UsageError, with a command that converts the file if its format is a common one.
[[noreturn]] void refuse_format(const std::filesystem::path& path, std::string_view signature);

}  // namespace chunkrun
