#pragma once

#include <array>
#include <chunkrun/core/geometry.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <vector>

#include "picture/font.hpp"

namespace chunkrun {

using Colour = std::array<std::uint8_t, 3>;

/// `share` of the way from one colour to the other.
Colour mixed(Colour from, Colour to, double share);

struct TextStyle {
  Colour colour{};
  /// Pixels to a unit of the font.
  double scale = 1;
  /// The share of the text's width that lies before its anchor.
  double alignment = 0;
  /// Whether it reads from bottom to top.
  bool is_turned = false;
};

/// White pixels to draw on. What falls outside them is left out.
class Canvas {
 public:
  explicit Canvas(Shape size);

  void fill(const Box& box, Colour colour);
  /// Draws just outside `box`.
  void frame(const Box& box, std::int64_t thickness, Colour colour);
  /// A smooth line with round ends, of which only the part inside `clip` is drawn.
  void line(Point from, Point to, double thickness, Colour colour, const Box& clip);
  /// The anchor is halfway up the capitals.
  void write(const Lettering& text, std::int64_t y, std::int64_t x, const TextStyle& style);

  /// Writes the file's draft. Throws IoError.
  void save_png(AtomicFile& file) const;

 private:
  Colour& at(std::int64_t y, std::int64_t x);

  Shape size_;
  std::vector<Colour> pixels_;
};

}  // namespace chunkrun
