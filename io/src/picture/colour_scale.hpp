#pragma once

#include <chunkrun/io/preview_options.hpp>

#include "picture/canvas.hpp"
#include "picture/pixel_means.hpp"

namespace chunkrun {

/// Which colour stands for each value of a picture.
class ColourScale {
 public:
  ColourScale(const PixelMeans& means, const PreviewOptions& options);

  /// Both are finite, and low() is below high().
  double low() const { return low_; }
  double high() const { return high_; }
  /// Whether any pixel lies beyond that end, or is missing.
  bool has_lower() const { return least_ < low_; }
  bool has_higher() const { return greatest_ > high_; }
  bool has_missing() const { return has_missing_; }

  /// Where `value` lies, from 0 at low() to 1 at high().
  double share_of(double value) const;
  Colour at_share(double share) const;
  /// NaN has a colour that is not on the scale.
  Colour of(double value) const;

 private:
  void widen();

  Colormap colormap_;
  std::vector<Colour> stops_;
  double low_ = 0;
  double high_ = 0;
  double least_;
  double greatest_;
  bool has_missing_ = false;
};

}  // namespace chunkrun
