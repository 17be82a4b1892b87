#include "picture/colour_scale.hpp"

#include <cmath>
#include <limits>
#include <numbers>

namespace chunkrun {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double largest = std::numeric_limits<double>::max();

std::vector<Colour> stops_of(Colormap colormap) {
  switch (colormap) {
    case Colormap::gray: return {{0, 0, 0}, {255, 255, 255}};
    case Colormap::diverging:
      return {{16, 44, 104},   {44, 112, 182}, {146, 192, 224}, {250, 250, 248},
              {244, 168, 132}, {200, 62, 54},  {108, 8, 32}};
    case Colormap::cyclic:
      return {{52, 48, 122},  {44, 122, 186}, {88, 192, 170}, {238, 232, 150},
              {236, 146, 76}, {176, 58, 112}, {52, 48, 122}};
    case Colormap::terrain:
      return {{26, 92, 66},   {78, 146, 78}, {166, 192, 108}, {232, 214, 142},
              {192, 144, 84}, {140, 92, 62}, {196, 160, 134}, {255, 250, 240}};
    case Colormap::sequential: break;
  }
  // Lightness rises all the way, so the picture reads the same in grey or to colour-blind eyes.
  return {{12, 14, 56},  {58, 38, 134},  {146, 48, 140},
          {219, 86, 92}, {248, 160, 56}, {252, 242, 150}};
}

// Reorders `values`.
double resolved(ColourLimit limit, std::vector<double>& values) {
  if (!limit.is_percentile) return limit.value;
  if (values.empty()) return 0;
  const auto place =
      values.begin() + std::llround(limit.value / 100 * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

}  // namespace

ColourScale::ColourScale(const PixelMeans& means, const PreviewOptions& options)
    : colormap_(options.colormap),
      stops_(stops_of(colormap_)),
      least_(infinity),
      greatest_(-infinity) {
  std::vector<double> finite;
  finite.reserve(static_cast<std::size_t>(means.size().cells()));
  for (std::int64_t row = 0; row < means.size().rows; ++row) {
    for (std::int64_t col = 0; col < means.size().cols; ++col) {
      const double value = means.at(row, col);
      least_ = std::fmin(least_, value);
      greatest_ = std::fmax(greatest_, value);
      has_missing_ = has_missing_ || std::isnan(value);
      if (std::isfinite(value)) finite.push_back(value);
    }
  }
  const auto [low, high] =
      options.range.value_or(std::pair(ColourLimit{0, true}, ColourLimit{100, true}));
  low_ = resolved(low, finite);
  high_ = resolved(high, finite);
  if (colormap_ == Colormap::diverging && low.is_percentile && high.is_percentile) {
    high_ = std::max(std::abs(low_), std::abs(high_));
    low_ = -high_;
  }
  const bool looks_like_degrees = low_ >= 0 && high_ > 2 * std::numbers::pi && high_ <= 360;
  if (colormap_ == Colormap::cyclic && !options.range && looks_like_degrees) {
    low_ = 0;
    high_ = 360;
  }
  widen();
}

// The means of a constant grid differ by their rounding, which must not fill the scale.
void ColourScale::widen() {
  constexpr double least_relative_width = 1e-11;
  const double size = std::max(std::abs(low_), std::abs(high_));
  if (high_ - low_ > std::max(size * least_relative_width, std::numeric_limits<double>::min()))
    return;
  const double margin = std::isnormal(low_) ? std::abs(low_) / 10 : 1;
  high_ = std::min(low_ + margin, largest);
  low_ = std::max(low_ - margin, -largest);
}

double ColourScale::share_of(double value) const {
  // Halved, so that no difference overflows.
  return (value / 2 - low_ / 2) / (high_ / 2 - low_ / 2);
}

Colour ColourScale::at_share(double share) const {
  const double position = std::clamp(share, 0.0, 1.0) * static_cast<double>(stops_.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(position), stops_.size() - 2);
  return mixed(stops_[below], stops_[below + 1], position - static_cast<double>(below));
}

Colour ColourScale::of(double value) const {
  if (std::isnan(value))
    return colormap_ == Colormap::gray ? Colour{126, 176, 222} : Colour{200, 200, 200};
  const double share = share_of(value);
  const bool wraps = colormap_ == Colormap::cyclic && std::isfinite(share);
  return at_share(wraps ? share - std::floor(share) : share);
}

}  // namespace chunkrun
