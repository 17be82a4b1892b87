#pragma once

#include <chunkrun/core/geometry.hpp>

namespace chunkrun {

/// In pixels.
inline constexpr std::int64_t least_picture_side = 320;
inline constexpr std::int64_t most_picture_side = 8192;

enum class Colormap {
  sequential,  ///< From dark blue to yellow.
  gray,
  diverging,  ///< Blue, white and red. Unless a range is given, white is 0.
  cyclic,     ///< For angles. Its ends are one colour.
  terrain,
};

/// One end of the colour bar.
struct ColourLimit {
  double value = 0;
  /// Whether `value` is a percentile of the pixels, from 0 to 100.
  bool is_percentile = false;
};

/// What was drawn.
struct PictureFacts {
  Shape size;
  /// The pixels that show the grid or series.
  Box area;
  /// The ends of the colour bar, or of a chart's vertical axis.
  double low = 0;
  double high = 0;
};

}  // namespace chunkrun
