#pragma once

#include "gdal/session.hpp"

namespace chunkrun::gdal {

/// Where a TIFF keeps one tile or strip of a band.
struct BlockPlace {
  std::int64_t offset = 0;
  /// 0 if the file leaves it out.
  std::int64_t size = 0;
};

/// `row` and `col` count blocks.
BlockPlace place_of_block(const Session& gdal, Handle band, std::int64_t row, std::int64_t col);

}  // namespace chunkrun::gdal
