#include "picture/figure.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <cmath>

#include "picture/ticks.hpp"

namespace chunkrun {
namespace {

// Lengths are in pixels, before the layout's zoom.
constexpr std::int64_t top_margin = 48;
constexpr std::int64_t bottom_margin = 60;
constexpr std::int64_t left_margin = 104;
constexpr std::int64_t right_margin = 140;
constexpr std::int64_t chart_right_margin = 40;
constexpr std::int64_t tick_length = 5;
constexpr std::int64_t label_gap = 10;
constexpr std::int64_t bar_gap = 20;
constexpr std::int64_t bar_width = 18;
constexpr std::int64_t pixels_per_zoom = 1200;

constexpr Colour ink{34, 34, 40};
constexpr Colour rule_colour{228, 228, 232};
constexpr Colour line_colour{31, 96, 170};

// The area's height over its width. A very thin grid is stretched, so that it can be read.
double area_aspect(Shape grid, double cell_aspect) {
  const double aspect =
      static_cast<double>(grid.rows) * cell_aspect / static_cast<double>(grid.cols);
  if (aspect > 4) return 1.4;
  return aspect >= 0.2 ? aspect : 0.4;
}

using Mark = PreviewAxis::Mark;

bool is_monotonic(const std::vector<Mark>& marks) {
  if (marks.size() < 2) return false;
  const double direction = marks.back().coordinate > marks.front().coordinate ? 1 : -1;
  return std::adjacent_find(marks.begin(), marks.end(), [&](const Mark& a, const Mark& b) {
           const double rise = (b.coordinate - a.coordinate) * direction;
           return !std::isfinite(rise) || rise <= 0 || b.index <= a.index;
         }) == marks.end();
}

// Converts between an axis's coordinates and shares of its length.
class Ruler {
 public:
  Ruler(const PreviewAxis& axis, std::int64_t cells, std::string_view index_name)
      : cells_(static_cast<double>(cells)),
        shows_indices_(!is_monotonic(axis.marks)),
        marks_(shows_indices_ ? std::vector<Mark>{{0, 0}, {1, 1}} : axis.marks),
        label_(shows_indices_ && !axis.marks.empty() ? index_name : axis.label) {}

  const std::string& label() const { return label_; }

  Ticks ticks(double most) const {
    const double start = coordinate_at(-0.5, marks_[0], marks_[1]);
    const double end = coordinate_at(cells_ - 0.5, marks_[marks_.size() - 2], marks_.back());
    Ticks all =
        round_ticks(std::min(start, end), std::max(start, end), most, shows_indices_ ? 1 : 0);
    if (!shows_indices_ && all.note.empty()) fill_gaps(all.ticks, std::max(most, 3.0));
    return all;
  }

  double share_of(double coordinate) const {
    const bool rises = marks_[1].coordinate > marks_[0].coordinate;
    const auto after = std::partition_point(
        marks_.begin() + 1, marks_.end() - 1,
        [&](const Mark& mark) { return (mark.coordinate < coordinate) == rises; });
    const Mark& before = *(after - 1);
    const double index =
        std::lerp(static_cast<double>(before.index), static_cast<double>(after->index),
                  (coordinate - before.coordinate) / (after->coordinate - before.coordinate));
    return (index + 0.5) / cells_;
  }

 private:
  // On an uneven axis, such as an ocean's depths, much of the length may lie between two ticks.
  void fill_gaps(std::vector<Tick>& ticks, double most) const {
    for (std::size_t i = 1; i < ticks.size();) {
      if (const std::optional<Tick> tick = tick_between(ticks[i - 1], ticks[i], most)) {
        ticks.insert(ticks.begin() + static_cast<std::ptrdiff_t>(i), *tick);
      } else {
        ++i;
      }
    }
  }

  // The roundest that leaves room for the labels on both sides.
  std::optional<Tick> tick_between(const Tick& low, const Tick& high, double most) const {
    const auto room = [&](const Tick& a, const Tick& b) {
      return most * std::abs(share_of(a.value) - share_of(b.value));
    };
    if (room(low, high) <= 2.6) return std::nullopt;
    for (int parts = 4; parts <= 256; parts *= 2) {
      const Ticks finer = round_ticks(low.value, high.value, parts);
      if (!finer.note.empty()) break;
      for (const Tick& tick : finer.ticks) {
        if (std::min(room(low, tick), room(tick, high)) >= 1) return tick;
      }
    }
    return std::nullopt;
  }

  static double coordinate_at(double index, const Mark& a, const Mark& b) {
    return std::lerp(
        a.coordinate, b.coordinate,
        (index - static_cast<double>(a.index)) / static_cast<double>(b.index - a.index));
  }

  double cells_;
  bool shows_indices_;
  std::vector<Mark> marks_;
  std::string label_;
};

// The same for a chart's axis, which is linear in its values.
struct LinearRuler {
  Extent extent;
  std::string name;
  double least_step = 0;

  const std::string& label() const { return name; }
  Ticks ticks(double most) const { return round_ticks(extent.low, extent.high, most, least_step); }
  double share_of(double value) const { return extent.share_of(value); }
};

// The pixel at that share of the way from `first` up to `end`.
std::int64_t pixel_at(double share, std::int64_t first, std::int64_t end) {
  const auto offset = static_cast<std::int64_t>(share * static_cast<double>(end - first));
  return std::clamp(first + offset, first, end - 1);
}

// The note comes first, since a long label loses its end.
std::string with_note(const std::string& label, const Ticks& ticks) {
  if (ticks.note.empty()) return label;
  return std::string(trimmed(fmt::format("{}  {}", ticks.note, label)));
}

class Figure {
 public:
  explicit Figure(const Layout& layout)
      : canvas_(layout.size), size_(layout.size), area_(layout.area), zoom_(layout.zoom) {}

  void draw_grid(const PixelMeans& means, const ColourScale& scale, bool rows_rise) {
    const auto source = [](std::int64_t pixel, std::int64_t pixels, std::int64_t sources) {
      return (2 * pixel + 1) * sources / (2 * pixels);
    };
    for (std::int64_t y = area_.top; y < area_.bottom; ++y) {
      const std::int64_t row =
          source(rows_rise ? area_.bottom - 1 - y : y - area_.top, area_.rows(), means.size().rows);
      for (std::int64_t x = area_.left; x < area_.right; ++x) {
        const std::int64_t col = source(x - area_.left, area_.cols(), means.size().cols);
        canvas_.fill({y, x, y + 1, x + 1}, scale.of(means.at(row, col)));
      }
    }
    canvas_.frame(area_, zoom_, ink);
  }

  void draw_line(const LineColumns& line, const LinearRuler& y) {
    for (const Tick& tick : y_ticks(y).ticks) {
      const std::int64_t row = pixel_at(1 - y.share_of(tick.value), area_.top, area_.bottom);
      canvas_.fill({row, area_.left, row + zoom_, area_.right}, rule_colour);
    }
    const auto placed = [&](LineColumns::Point point) {
      // A range may leave a point any distance off the picture.
      const double up = std::clamp(y.share_of(point.y), -1e6, 1e6);
      return Point{
          static_cast<double>(area_.left) - 0.5 +
              line.x().share_of(point.x) * static_cast<double>(area_.cols()),
          static_cast<double>(area_.bottom) - 0.5 - up * static_cast<double>(area_.rows())};
    };
    const auto stroke = [&](LineColumns::Point from, LineColumns::Point to, double thickness) {
      canvas_.line(placed(from), placed(to), thickness * static_cast<double>(zoom_), line_colour,
                   area_);
    };
    constexpr double thickness = 1.5;
    const auto columns = line.columns();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const LineColumns::Column& column = columns[i];
      if (column.is_joined) stroke(columns[i - 1].last, column.first, thickness);
      // A value between two gaps would be too small to notice.
      const bool is_alone = !column.is_joined && column.first.x == column.last.x &&
                            (i + 1 == columns.size() || !columns[i + 1].is_joined);
      if (is_alone) stroke(column.first, column.first, 3 * thickness);
      if (column.lowest.y < column.highest.y) {
        stroke(column.lowest, column.highest, thickness);
      } else if (column.first.x != column.last.x) {
        stroke(column.first, column.last, thickness);
      }
    }
    canvas_.frame(area_, zoom_, ink);
  }

  void draw_title(std::string_view title) {
    const TextStyle style{ink, 1.4 * static_cast<double>(zoom_), 0.5};
    const std::int64_t edge = label_gap * zoom_;
    const Lettering text = letter(title, static_cast<double>(size_.cols - 2 * edge) / style.scale);
    const std::int64_t half = std::llround(text.width * style.scale / 2);
    const std::int64_t centre = std::max((area_.left + area_.right) / 2, edge + half);
    canvas_.write(text, top_margin * zoom_ / 2, centre, style);
  }

  void draw_x_axis(const auto& ruler) {
    const Ticks ticks = ruler.ticks(unzoomed(area_.cols()) / 90);
    for (const Tick& tick : ticks.ticks) {
      const std::int64_t x = pixel_at(ruler.share_of(tick.value), area_.left, area_.right);
      canvas_.fill({area_.bottom, x, area_.bottom + tick_length * zoom_, x + zoom_}, ink);
      write(tick.label, area_.bottom + 16 * zoom_, x, 0.5);
    }
    const std::int64_t centre = (area_.left + area_.right) / 2;
    canvas_.write(letter(with_note(ruler.label(), ticks), unzoomed(2 * centre)),
                  area_.bottom + 40 * zoom_, centre, {ink, static_cast<double>(zoom_), 0.5});
  }

  void draw_y_axis(const auto& ruler, bool rows_rise) {
    const Ticks ticks = y_ticks(ruler);
    std::int64_t widest = 0;
    for (const Tick& tick : ticks.ticks) {
      const double share = ruler.share_of(tick.value);
      const std::int64_t y = pixel_at(rows_rise ? 1 - share : share, area_.top, area_.bottom);
      canvas_.fill({y, area_.left - tick_length * zoom_, y + zoom_, area_.left}, ink);
      widest = std::max(widest, write(tick.label, y, area_.left - label_gap * zoom_, 1));
    }
    write_turned(with_note(ruler.label(), ticks), area_.left - widest - 27 * zoom_);
  }

  void draw_bar(const ColourScale& scale, const PreviewOptions& options) {
    const bool has_ends = options.colormap != Colormap::cyclic;
    const std::int64_t tip = bar_width * zoom_ / 2;
    Box bar{area_.top, area_.right + bar_gap * zoom_, area_.bottom,
            area_.right + (bar_gap + bar_width) * zoom_};
    if (has_ends && scale.has_higher()) draw_tip(bar, bar.top += tip, -1, scale.at_share(1));
    if (has_ends && scale.has_lower()) draw_tip(bar, (bar.bottom -= tip) - 1, 1, scale.at_share(0));
    for (std::int64_t y = bar.top; y < bar.bottom; ++y) {
      canvas_.fill({y, bar.left, y + 1, bar.right},
                   scale.at_share(static_cast<double>(bar.bottom - 1 - y) /
                                  static_cast<double>(bar.rows() - 1)));
    }
    canvas_.frame(bar, zoom_, ink);
    const bool is_compass = !has_ends && scale.low() == 0 && scale.high() == 360;
    const Ticks ticks =
        is_compass ? Ticks{{{0, "0"}, {90, "90"}, {180, "180"}, {270, "270"}, {360, "360"}}}
                   : round_ticks(scale.low(), scale.high(), unzoomed(bar.rows()) / 45);
    std::int64_t widest = 0;
    for (const Tick& tick : ticks.ticks) {
      const std::int64_t y = pixel_at(1 - scale.share_of(tick.value), bar.top, bar.bottom);
      canvas_.fill({y, bar.right, y + zoom_, bar.right + tick_length * zoom_}, ink);
      widest = std::max(widest, write(tick.label, y, bar.right + label_gap * zoom_, 0));
    }
    write_turned(with_note(options.units, ticks), bar.right + widest + 24 * zoom_);
    if (scale.has_missing()) draw_missing_key(bar, scale.of(std::nan("")));
  }

  Canvas take_canvas() { return std::move(canvas_); }

 private:
  double unzoomed(std::int64_t pixels) const {
    return static_cast<double>(pixels) / static_cast<double>(zoom_);
  }

  Ticks y_ticks(const auto& ruler) const { return ruler.ticks(unzoomed(area_.rows()) / 50); }

  // Returns the text's width.
  std::int64_t write(std::string_view words, std::int64_t y, std::int64_t x, double alignment) {
    const Lettering text = letter(words, unzoomed(size_.cols));
    canvas_.write(text, y, x, {ink, static_cast<double>(zoom_), alignment});
    return std::llround(text.width) * zoom_;
  }

  void write_turned(std::string_view words, std::int64_t x) {
    canvas_.write(letter(words, unzoomed(area_.rows()) + top_margin),
                  (area_.top + area_.bottom) / 2, x, {ink, static_cast<double>(zoom_), 0.5, true});
  }

  // A pointed end says that values lie beyond it.
  void draw_tip(const Box& bar, std::int64_t base, std::int64_t direction, Colour colour) {
    for (std::int64_t i = 0; i <= bar.cols() / 2; ++i) {
      const std::int64_t y = base + direction * (i + 1);
      canvas_.fill({y, bar.left + i - zoom_, y + 1, bar.right - i + zoom_}, ink);
      canvas_.fill({y, bar.left + i, y + 1, bar.right - i}, colour);
    }
  }

  void draw_missing_key(const Box& bar, Colour colour) {
    const std::int64_t y = area_.bottom + 40 * zoom_;
    const Box key{y - 6 * zoom_, bar.left, y + 7 * zoom_, bar.right};
    canvas_.fill(key, colour);
    canvas_.frame(key, zoom_, ink);
    write("missing", y, bar.right + label_gap * zoom_, 0);
  }

  Canvas canvas_;
  Shape size_;
  Box area_;
  std::int64_t zoom_;
};

// `aspect` is the area's height over its width, unless the options give a size.
Layout layout_with(double aspect, std::int64_t right, const PreviewOptions& options) {
  const Shape most = options.size.value_or(Shape{options.longest_side, options.longest_side});
  const std::int64_t zoom = std::max<std::int64_t>(
      1, std::min((std::max(most.rows, most.cols) + pixels_per_zoom / 2) / pixels_per_zoom,
                  std::min(most.rows, most.cols) / least_picture_side));
  const Shape margins = Shape{top_margin + bottom_margin, left_margin + right} * zoom;
  Shape area{most.rows - margins.rows, most.cols - margins.cols};
  if (!options.size) {
    constexpr std::int64_t least = 64;
    const auto fitted = [&](double side, std::int64_t room) {
      return std::clamp<std::int64_t>(std::llround(side), least, room);
    };
    area = {fitted(static_cast<double>(area.cols) * aspect, area.rows),
            fitted(static_cast<double>(area.rows) / aspect, area.cols)};
  }
  const Shape corner = Shape{top_margin, left_margin} * zoom;
  return {{area.rows + margins.rows, area.cols + margins.cols},
          {corner.rows, corner.cols, corner.rows + area.rows, corner.cols + area.cols},
          zoom};
}

}  // namespace

Layout lay_out(Shape grid, const PreviewOptions& options) {
  return layout_with(area_aspect(grid, options.cell_aspect), right_margin, options);
}

Layout lay_out_chart(const PreviewOptions& options) {
  return layout_with(0.55, chart_right_margin, options);
}

Canvas draw_chart(const Layout& layout, const LineColumns& line, Extent y, bool is_counted,
                  const PreviewOptions& options) {
  Figure figure(layout);
  const LinearRuler values{y, options.units};
  figure.draw_line(line, values);
  figure.draw_title(options.title);
  figure.draw_x_axis(LinearRuler{line.x(), options.x.label, is_counted ? 1.0 : 0.0});
  figure.draw_y_axis(values, true);
  return figure.take_canvas();
}

Canvas draw_figure(const Layout& layout, const PixelMeans& means, const ColourScale& scale,
                   const PreviewOptions& options) {
  Figure figure(layout);
  figure.draw_grid(means, scale, options.rows_rise);
  figure.draw_title(options.title);
  figure.draw_x_axis(Ruler(options.x, means.grid().cols, "column"));
  figure.draw_y_axis(Ruler(options.y, means.grid().rows, "row"), options.rows_rise);
  figure.draw_bar(scale, options);
  return figure.take_canvas();
}

}  // namespace chunkrun
