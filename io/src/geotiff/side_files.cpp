#include "geotiff/side_files.hpp"

namespace chunkrun {

std::vector<std::filesystem::path> side_files_of(const std::filesystem::path& raster) {
  std::vector<std::filesystem::path> found;
  for (const char* suffix : {".aux.xml", ".aux", ".ovr", ".OVR", ".msk", ".MSK", ".ovr.aux.xml",
                             ".msk.aux.xml", ".msk.ovr"}) {
    std::error_code error;
    if (std::filesystem::is_regular_file(raster.string() + suffix, error))
      found.emplace_back(raster.string() + suffix);
  }
  return found;
}

}  // namespace chunkrun
