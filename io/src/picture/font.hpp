#pragma once

#include <string_view>
#include <vector>

/// A small font of pen strokes, so that pictures need no font file.
namespace chunkrun {

struct Point {
  double x = 0;
  double y = 0;
};

/// A line of text in the font's units, from x = 0 and with y rising from the baseline.
struct Lettering {
  static constexpr double capital_height = 10;

  std::vector<std::pair<Point, Point>> lines;
  double width = 0;
};

/// Text wider than `most_width` is cut short with an ellipsis. The font has ASCII, the common
/// accented letters and the signs of units. Any other character is drawn as a box.
Lettering letter(std::string_view utf8, double most_width);

}  // namespace chunkrun
