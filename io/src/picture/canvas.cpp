#include "picture/canvas.hpp"

#include <fmt/format.h>
#include <png.h>

#include <cerrno>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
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

// Calls `ink(y, x, share)` for each pixel inside `clip` that the line covers some share of.
template <class Ink>
void trace_line(Point from, Point to, double thickness, const Box& clip, Ink ink) {
  const auto margin = static_cast<std::int64_t>(thickness) + 1;
  const Box box =
      Box{std::llround(std::min(from.y, to.y)), std::llround(std::min(from.x, to.x)),
          std::llround(std::max(from.y, to.y)) + 1, std::llround(std::max(from.x, to.x)) + 1}
          .grown({margin, margin})
          .clipped(clip);
  for (std::int64_t y = box.top; y < box.bottom; ++y) {
    for (std::int64_t x = box.left; x < box.right; ++x) {
      const double share = (thickness + 1) / 2 -
                           distance({static_cast<double>(x), static_cast<double>(y)}, from, to);
      if (share > 0) ink(y, x, std::min(share, 1.0));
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

void Canvas::line(Point from, Point to, double thickness, Colour colour, const Box& clip) {
  trace_line(from, to, thickness, clip.clipped(Box::of(size_)),
             [&](std::int64_t y, std::int64_t x, double share) {
               at(y, x) = mixed(at(y, x), colour, share);
             });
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
  // Strokes that cross are no darker there.
  std::map<Colour*, double> shares;
  for (const auto& [from, to] : text.lines) {
    trace_line(placed(from), placed(to), 1.2 * style.scale, Box::of(size_),
               [&](std::int64_t row, std::int64_t col, double share) {
                 double& kept = shares[&at(row, col)];
                 kept = std::max(kept, share);
               });
  }
  for (const auto& [pixel, share] : shares) *pixel = mixed(*pixel, style.colour, share);
}

void Canvas::save_png(AtomicFile& file) const {
  const std::filesystem::path& draft = file.draft();
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(size_.cols),
                  .height = static_cast<png_uint_32>(size_.rows),
                  .format = PNG_FORMAT_RGB};
  errno = 0;
  if (png_image_write_to_file(&image, draft.c_str(), 0, pixels_.data(), 0, nullptr) != 0) return;
  // libpng's own words for a full disk are "Write Error".
  const std::string reason = errno != 0 ? std::generic_category().message(errno) : image.message;
  throw IoError(fmt::format("cannot write {}: {}.", quote(file.target().string()), reason));
}

}  // namespace chunkrun
