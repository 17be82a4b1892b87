#include "raster/block_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/units.hpp>

#include "gdal/tiff_blocks.hpp"

namespace chunkrun {
namespace {

bool holds_bare_cells(const gdal::Session& gdal, const BandStack& stack, gdal::Handle dataset) {
  const auto lacks = [&](gdal::Handle object, const char* key) {
    return gdal->item(object, key, "IMAGE_STRUCTURE") == nullptr;
  };
  const gdal::Handle band = gdal->band(dataset, 1);
  return !stack.is_decoded && !stack.raster->is_interleaved && lacks(dataset, "COMPRESSION") &&
         lacks(dataset, "SOURCE_COLOR_SPACE") && lacks(band, "NBITS") &&
         gdal->type_bytes(gdal->band_type(band)) == size_of(stack.type);
}

// GDAL shows one tall strip of bytes as many short ones, and knows the place of the first alone.
bool may_be_split(const gdal::Session& gdal, const Raster& raster, gdal::Handle dataset) {
  const gdal::Handle band = gdal->band(dataset, 1);
  return raster.block.rows == 1 && raster.shape.rows > 2000 &&
         gdal->type_bytes(gdal->band_type(band)) == 1 &&
         gdal::place_of_block(gdal::Session(), band, raster.shape.rows - 1, 0).size == 0;
}

// GDAL also gives no place for a block that a damaged header declares and does not list. Only a
// read tells the two apart.
void require_readable(const gdal::Session& gdal, gdal::Handle band, std::int64_t row,
                      std::int64_t col) {
  std::uint8_t cell = 0;
  gdal.check(gdal->move_band(band, gdal::for_reading, static_cast<int>(col), static_cast<int>(row),
                             1, 1, &cell, 1, 1, gdal->code_of(ElementType::uint8), 1, 1, nullptr));
}

}  // namespace

std::optional<BlockTable> BlockTable::of(const BandStack& stack, gdal::Handle dataset,
                                         const AxisRange& bands, const Box& cells) {
  const Raster& raster = *stack.raster;
  const gdal::Session gdal;
  if (raster.sources.driver != "GTiff" || may_be_split(gdal, raster, dataset)) return std::nullopt;
  BlockTable table;
  table.block_ = raster.block;
  // All the bands then lie in the same blocks.
  table.bands_ = raster.is_interleaved ? AxisRange{bands.start, 1} : bands;
  table.blocks_ = table.blocks_of(cells);
  table.is_plain_ = holds_bare_cells(gdal, stack, dataset);

  std::error_code error;
  const auto length = static_cast<std::int64_t>(std::filesystem::file_size(raster.path, error));
  const auto band_at = [&](std::int64_t index) {
    return gdal->band(dataset,
                      stack.bands[static_cast<std::size_t>(table.bands_.at(index))].number);
  };
  std::optional<std::array<std::int64_t, 3>> last_absent;
  const auto place_of = [&](std::int64_t index, std::int64_t row, std::int64_t col) {
    const gdal::BlockPlace place = gdal::place_of_block(gdal, band_at(index), row, col);
    if (place.size == 0) last_absent = {index, row, col};
    gdal.check();
    if (!error && place.size > 0 && place.offset > length - place.size) {
      throw gdal::Failure(
          fmt::format("it ends after {} bytes, before its block at row {}, column {} does", length,
                      row * raster.block.rows, col * raster.block.cols));
    }
    return place;
  };
  // False if the block is too large to try.
  const auto trusts_absence = [&] {
    if (!last_absent) return true;
    if (stack.block_bytes() > 64 * mebibyte) return false;
    const auto [index, row, col] = *last_absent;
    require_readable(gdal, band_at(index), row * raster.block.rows, col * raster.block.cols);
    return true;
  };
  const Box& blocks = table.blocks_;
  // A damaged header that declares a vast grid fails here at once.
  place_of(table.bands_.count - 1, blocks.bottom - 1, blocks.right - 1);
  constexpr std::int64_t most_blocks = std::int64_t{1} << 22;
  if (!trusts_absence() || blocks.cells() > most_blocks / table.bands_.count) return std::nullopt;

  table.offsets_.reserve(static_cast<std::size_t>(blocks.cells() * table.bands_.count));
  const std::int64_t row_bytes = raster.block.cols * size_of(stack.type);
  for (std::int64_t index = 0; index < table.bands_.count; ++index) {
    for (std::int64_t row = blocks.top; row < blocks.bottom; ++row) {
      const std::int64_t rows =
          std::min(raster.block.rows, raster.shape.rows - row * raster.block.rows);
      for (std::int64_t col = blocks.left; col < blocks.right; ++col) {
        const gdal::BlockPlace place = place_of(index, row, col);
        if (place.size > 0 && place.size / row_bytes < rows) table.is_plain_ = false;
        if (place.size > 0 && place.offset == 0) throw gdal::Failure("a block of it has no place");
        table.offsets_.push_back(place.offset);
      }
    }
  }
  return trusts_absence() ? std::optional(std::move(table)) : std::nullopt;
}

Box BlockTable::blocks_of(const Box& cells) const {
  return {cells.top / block_.rows, cells.left / block_.cols, ceil_div(cells.bottom, block_.rows),
          ceil_div(cells.right, block_.cols)};
}

std::int64_t BlockTable::at(std::int64_t band, std::int64_t row, std::int64_t col) const {
  const std::int64_t index = bands_.count == 1 ? 0 : (band - bands_.start) / bands_.step;
  return offsets_.at(static_cast<std::size_t>(
      (index * blocks_.rows() + row - blocks_.top) * blocks_.cols() + col - blocks_.left));
}

std::int64_t BlockTable::offset_of(std::int64_t band, std::int64_t row, std::int64_t col) const {
  return at(band, row / block_.rows, col / block_.cols);
}

bool BlockTable::has_any(std::int64_t band, const Box& cells) const {
  const Box blocks = blocks_of(cells).clipped(blocks_);
  for (std::int64_t row = blocks.top; row < blocks.bottom; ++row) {
    for (std::int64_t col = blocks.left; col < blocks.right; ++col) {
      if (at(band, row, col) != 0) return true;
    }
  }
  return false;
}

}  // namespace chunkrun
