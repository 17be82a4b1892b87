#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/format.hpp>

namespace chunkrun {
namespace {

constexpr std::array<std::string_view, 5> format_names{"hdf5", "zarr", "zarr2", "geotiff", "cog"};

}  // namespace

std::string_view name_of(Format format) {
  return format_names.at(static_cast<std::size_t>(format));
}

Format parse_format(std::string_view name) {
  const auto* const found = std::find(format_names.begin(), format_names.end(), name);
  if (found != format_names.end()) return static_cast<Format>(found - format_names.begin());
  throw UsageError(fmt::format("{} is not a format. Choose one of {}.", quote(name),
                               fmt::join(format_names, ", ")));
}

Format format_for(const std::filesystem::path& file, std::optional<Format> chosen) {
  if (chosen) return *chosen;
  // A shell completes a folder's name with a slash.
  const std::string extension =
      lower_case((file.has_filename() ? file : file.parent_path()).extension().string());
  if (extension == ".zarr") return Format::zarr;
  return extension == ".tif" || extension == ".tiff" ? Format::geotiff : Format::hdf5;
}

}  // namespace chunkrun
