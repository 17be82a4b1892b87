#include "picture/canvas.hpp"

#include <png.h>

#include <cerrno>
#include <cmath>
#include <map>

namespace chunkrun {
namespace {

double distance(Point point, Point from, Point to) {
  const Point along{to.x - from.x, to.y - from.y};
  const double squared = along.x * along.x + along.y * along.y;
  const double reach = (point.x - from.x) * along.x + (point.y - from.y) * along.y;
  const double share = squared > 0 ? std::clamp(reach / squared, 0.0, 1.0) : 0;
  return std::hypot(from.x + share * along.x - point.x, from.y + share * along.y - point.y);
}

// The share of each pixel that is inked, by its y and x.
using Ink = std::map<std::pair<std::int64_t, std::int64_t>, double>;

void add_line(Point from, Point to, double thickness, Ink& ink) {
  const auto margin = static_cast<std::int64_t>(thickness) + 1;
  const Box box =
      Box{std::llround(std::min(from.y, to.y)), std::llround(std::min(from.x, to.x)),
          std::llround(std::max(from.y, to.y)) + 1, std::llround(std::max(from.x, to.x)) + 1}
          .grown({margin, margin});
  for (std::int64_t y = box.top; y < box.bottom; ++y) {
    for (std::int64_t x = box.left; x < box.right; ++x) {
      const double share = (thickness + 1) / 2 -
                           distance({static_cast<double>(x), static_cast<double>(y)}, from, to);
      if (share > 0) ink[{y, x}] = std::clamp(share, ink[{y, x}], 1.0);
    }
  }
}

}  // namespace

Colour mixed(Colour from, Colour to, double share) {
  Colour colour{};
  for (std::size_t i = 0; i < colour.size(); ++i)
    colour.at(i) = static_cast<std::uint8_t>(std::lround(std::lerp(from.at(i), to.at(i), share)));
  return colour;
}

Canvas::Canvas(Shape size)
    : size_(size), pixels_(static_cast<std::size_t>(size.cells()), {255, 255, 255}) {}

Colour& Canvas::at(std::int64_t y, std::int64_t x) {
  return pixels_[static_cast<std::size_t>(y * size_.cols + x)];
}

void Canvas::fill(const Box& box, Colour colour) {
  const Box inside = box.clipped(Box::of(size_));
  for (std::int64_t y = inside.top; y < inside.bottom; ++y) {
    for (std::int64_t x = inside.left; x < inside.right; ++x) at(y, x) = colour;
  }
}

void Canvas::frame(const Box& box, std::int64_t thickness, Colour colour) {
  const Box outer = box.grown({thickness, thickness});
  fill({outer.top, outer.left, box.top, outer.right}, colour);
  fill({box.bottom, outer.left, outer.bottom, outer.right}, colour);
  fill({box.top, outer.left, box.bottom, box.left}, colour);
  fill({box.top, box.right, box.bottom, outer.right}, colour);
}

void Canvas::write(const Lettering& text, std::int64_t y, std::int64_t x, const TextStyle& style) {
  // Upright strokes are crisp only if they start on whole pixels.
  const double start = std::round(text.width * style.scale * style.alignment);
  const auto placed = [&](Point point) {
    const double along = point.x * style.scale - start;
    const double up = (point.y - Lettering::capital_height / 2) * style.scale;
    const Point anchor{static_cast<double>(x), static_cast<double>(y)};
    return style.is_turned ? Point{anchor.x - up, anchor.y - along}
                           : Point{anchor.x + along, anchor.y - up};
  };
  Ink ink;
  for (const auto& [from, to] : text.lines)
    add_line(placed(from), placed(to), 1.2 * style.scale, ink);
  for (const auto& [place, share] : ink) {
    const auto [row, col] = place;
    if (row >= 0 && row < size_.rows && col >= 0 && col < size_.cols)
      at(row, col) = mixed(at(row, col), style.colour, share);
  }
}

std::optional<std::string> Canvas::save_png(const std::filesystem::path& file) const {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(size_.cols),
                  .height = static_cast<png_uint_32>(size_.rows),
                  .format = PNG_FORMAT_RGB};
  errno = 0;
  if (png_image_write_to_file(&image, file.c_str(), 0, pixels_.data(), 0, nullptr) != 0)
    return std::nullopt;
  // libpng's own words for a full disk are "Write Error".
  return errno != 0 ? std::generic_category().message(errno) : image.message;
}

}  // namespace chunkrun
