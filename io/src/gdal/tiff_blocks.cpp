#include "gdal/tiff_blocks.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <limits>

namespace chunkrun::gdal {

BlockPlace place_of_block(const Session& gdal, Handle band, std::int64_t row, std::int64_t col) {
  const auto ask = [&](const char* what) -> std::int64_t {
    const char* text =
        gdal->item(band, fmt::format("BLOCK_{}_{}_{}", what, col, row).c_str(), "TIFF");
    return text == nullptr ? 0
                           : parse_integer(text).value_or(std::numeric_limits<std::int64_t>::max());
  };
  const std::int64_t size = ask("SIZE");
  return {size == 0 ? 0 : ask("OFFSET"), size};
}

}  // namespace chunkrun::gdal
