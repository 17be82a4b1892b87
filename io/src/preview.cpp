#include <fmt/core.h>
#include <png.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/preview.hpp>
#include <cmath>

namespace chunkrun {
namespace {

constexpr std::int64_t longest_side = 1024;
// A small grid is enlarged towards this, and a thin one is stretched so that it can be seen.
constexpr std::int64_t enlarged_side = 512;
constexpr std::int64_t shortest_side = 32;

using Colour = std::array<std::uint8_t, 3>;

constexpr Colour missing_colour{200, 200, 200};

// Lightness rises all the way, so the picture reads the same in grey or to colour-blind eyes.
Colour colour_at(double share) {
  constexpr std::array<Colour, 6> stops{{{12, 14, 56},
                                         {58, 38, 134},
                                         {146, 48, 140},
                                         {219, 86, 92},
                                         {248, 160, 56},
                                         {252, 242, 150}}};
  const double position = std::clamp(share, 0.0, 1.0) * (stops.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(position), stops.size() - 2);
  Colour colour{};
  for (std::size_t i = 0; i < colour.size(); ++i) {
    colour.at(i) = static_cast<std::uint8_t>(std::lround(std::lerp(
        stops.at(below).at(i), stops.at(below + 1).at(i), position - static_cast<double>(below))));
  }
  return colour;
}

// Pixels are summed scaled down, so that no sum of finite cells overflows.
constexpr double sum_scale = 0x1p-64;

std::vector<Colour> coloured(const std::vector<double>& means) {
  double lowest = std::numeric_limits<double>::infinity();
  double highest = -lowest;
  for (const double mean : means) {
    lowest = std::fmin(lowest, mean);
    highest = std::fmax(highest, mean);
  }
  std::vector<Colour> colours;
  colours.reserve(means.size());
  for (const double mean : means) {
    const double share = highest > lowest ? (mean - lowest) / (highest - lowest) : 0.5;
    colours.push_back(std::isnan(mean) ? missing_colour : colour_at(share));
  }
  return colours;
}

}  // namespace

Preview::Preview(const std::filesystem::path& file, IfExists if_exists) : file_(file, if_exists) {}

Shape Preview::begin(Shape grid, ElementType type, Shape tile) {
  type_ = type;
  const std::int64_t cells = ceil_div(std::max(grid.rows, grid.cols), longest_side);
  cells_in_pixel_ = {std::min(cells, ceil_div(grid.rows, shortest_side)),
                     std::min(cells, ceil_div(grid.cols, shortest_side))};
  size_ = {ceil_div(grid.rows, cells_in_pixel_.rows), ceil_div(grid.cols, cells_in_pixel_.cols)};
  pixels_.assign(static_cast<std::size_t>(size_.cells()), {});
  return tile;
}

void Preview::write(const Box& block, const void* cells) {
  std::vector<double> values(static_cast<std::size_t>(block.cols()));
  const auto* row_cells = static_cast<const std::byte*>(cells);
  for (std::int64_t row = block.top; row < block.bottom;
       ++row, row_cells += block.cols() * size_of(type_)) {
    convert_cells(row_cells, type_, block.cols(), values.data());
    Pixel* pixel = pixels_.data() + row / cells_in_pixel_.rows * size_.cols +
                   block.left / cells_in_pixel_.cols;
    std::int64_t cells_left = cells_in_pixel_.cols - block.left % cells_in_pixel_.cols;
    for (const double value : values) {
      if (std::isfinite(value)) {
        pixel->sum += value * sum_scale;
        ++pixel->count;
      }
      if (--cells_left == 0) {
        ++pixel;
        cells_left = cells_in_pixel_.cols;
      }
    }
  }
}

void Preview::commit() {
  if (pixels_.empty())
    throw IoError("a preview cannot be committed before it has been given a grid.");
  std::vector<double> means;
  means.reserve(pixels_.size());
  for (const Pixel& pixel : pixels_) means.push_back(pixel.sum / static_cast<double>(pixel.count));
  const std::vector<Colour> colours = coloured(means);

  const std::int64_t zoom =
      std::max<std::int64_t>(1, enlarged_side / std::max(size_.rows, size_.cols));
  const Shape zooms{std::max(zoom, shortest_side / size_.rows),
                    std::max(zoom, shortest_side / size_.cols)};
  const Shape picture{size_.rows * zooms.rows, size_.cols * zooms.cols};
  std::vector<Colour> picture_colours;
  for (std::int64_t y = 0; y < picture.rows; ++y) {
    for (std::int64_t x = 0; x < picture.cols; ++x) {
      picture_colours.push_back(
          colours[static_cast<std::size_t>(y / zooms.rows * size_.cols + x / zooms.cols)]);
    }
  }

  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(picture.cols),
                  .height = static_cast<png_uint_32>(picture.rows),
                  .format = PNG_FORMAT_RGB};
  if (png_image_write_to_file(&image, file_.draft().c_str(), 0, picture_colours.data(), 0,
                              nullptr) == 0) {
    throw IoError(
        fmt::format("cannot write {}: {}.", quote(file_.target().string()), image.message));
  }
  file_.commit();
}

}  // namespace chunkrun
