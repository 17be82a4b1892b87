#pragma once

#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/geometry.hpp>
#include <vector>

namespace chunkrun {

/// Shrinks a grid that arrives in blocks, in any order.
class PixelMeans {
 public:
  static constexpr std::int64_t bytes_per_pixel() { return sizeof(Pixel); }

  /// There are never more pixels than cells.
  static Shape size_for(Shape grid, Shape most_pixels);

  /// With `takes_centres`, only the cell at each pixel's centre counts.
  PixelMeans(Shape grid, Shape most_pixels, bool takes_centres);

  Shape grid() const { return grid_; }
  Shape size() const { return size_; }

  void add(const Box& block, const void* cells, ElementType type);
  void add_uniform(const Box& block, double value);

  /// The mean of the pixel's finite cells. With none it is their one infinity, or else NaN.
  double at(std::int64_t row, std::int64_t col) const;

 private:
  struct Pixel {
    double sum = 0;
    std::int64_t count = 0;
    /// The sum of its infinite cells.
    float infinity = 0;

    void add(double value, std::int64_t copies);
  };

  /// The cells along one axis, from `first` up to `end`, that count towards one pixel.
  struct Span {
    std::int64_t pixel;
    std::int64_t first;
    std::int64_t end;
  };

  std::vector<Span> spans(std::int64_t first, std::int64_t end, std::int64_t cells,
                          std::int64_t pixels) const;
  Pixel& pixel(const Span& row, const Span& col);

  Shape grid_;
  Shape size_;
  bool takes_centres_;
  std::vector<Pixel> pixels_;
};

}  // namespace chunkrun
