#include "picture/pixel_means.hpp"

#include <chunkrun/core/cell_conversion.hpp>
#include <cmath>

namespace chunkrun {
namespace {

// Cells are summed scaled down, so that no sum of finite ones overflows.
constexpr double sum_scale = 0x1p-50;

}  // namespace

void PixelMeans::Pixel::add(double value, std::int64_t copies) {
  if (std::isfinite(value)) {
    sum += value * sum_scale * static_cast<double>(copies);
    count += copies;
  } else if (std::isinf(value)) {
    infinity += static_cast<float>(value);
  }
}

Shape PixelMeans::size_for(Shape grid, Shape most_pixels) {
  return {std::min(grid.rows, most_pixels.rows), std::min(grid.cols, most_pixels.cols)};
}

PixelMeans::PixelMeans(Shape grid, Shape most_pixels, bool takes_centres)
    : grid_(grid),
      size_(size_for(grid, most_pixels)),
      takes_centres_(takes_centres),
      pixels_(static_cast<std::size_t>(size_.cells())) {}

std::vector<PixelMeans::Span> PixelMeans::spans(std::int64_t first, std::int64_t end,
                                                std::int64_t cells, std::int64_t pixels) const {
  std::vector<Span> found;
  for (std::int64_t i = first * pixels / cells; i <= (end - 1) * pixels / cells; ++i) {
    Span span{i, ceil_div(i * cells, pixels), ceil_div((i + 1) * cells, pixels)};
    if (takes_centres_) {
      span.first = (span.first + span.end) / 2;
      span.end = span.first + 1;
    }
    span = {i, std::max(span.first, first), std::min(span.end, end)};
    if (span.first < span.end) found.push_back(span);
  }
  return found;
}

PixelMeans::Pixel& PixelMeans::pixel(const Span& row, const Span& col) {
  return pixels_[static_cast<std::size_t>(row.pixel * size_.cols + col.pixel)];
}

void PixelMeans::add(const Box& block, const void* cells, ElementType type) {
  const std::vector<Span> cols = spans(block.left, block.right, grid_.cols, size_.cols);
  std::vector<double> values(static_cast<std::size_t>(block.cols()));
  for (const Span& rows : spans(block.top, block.bottom, grid_.rows, size_.rows)) {
    for (std::int64_t row = rows.first; row < rows.end; ++row) {
      convert_cells(
          static_cast<const std::byte*>(cells) + (row - block.top) * block.cols() * size_of(type),
          type, block.cols(), values.data());
      for (const Span& span : cols) {
        Pixel sum = pixel(rows, span);
        for (std::int64_t col = span.first; col < span.end; ++col)
          sum.add(values[static_cast<std::size_t>(col - block.left)], 1);
        pixel(rows, span) = sum;
      }
    }
  }
}

void PixelMeans::add_uniform(const Box& block, double value) {
  const std::vector<Span> cols = spans(block.left, block.right, grid_.cols, size_.cols);
  for (const Span& rows : spans(block.top, block.bottom, grid_.rows, size_.rows)) {
    for (const Span& span : cols)
      pixel(rows, span).add(value, (rows.end - rows.first) * (span.end - span.first));
  }
}

double PixelMeans::at(std::int64_t row, std::int64_t col) const {
  const Pixel& found = pixels_[static_cast<std::size_t>(row * size_.cols + col)];
  if (found.count > 0) return found.sum / static_cast<double>(found.count) / sum_scale;
  return std::isinf(found.infinity) ? found.infinity : std::nan("");
}

}  // namespace chunkrun
