#include <chunkrun/io/preview.hpp>
#include <chunkrun/io/preview_options.hpp>
#include <cmath>
#include <numeric>

#include "picture/ticks.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace chunkrun::test::io_preview {
namespace {

using Colour = std::array<std::uint8_t, 3>;

struct Drawn {
  Picture picture;
  PictureFacts facts;

  /// At those shares of the way down and across the grid.
  Colour at(double down, double across) const {
    const auto y = facts.area.top + static_cast<std::int64_t>(down * facts.area.rows());
    const auto x = facts.area.left + static_cast<std::int64_t>(across * facts.area.cols());
    return picture.pixels.at(y * picture.size.cols + x);
  }
};

// Blocks are given last first.
Drawn draw(const Array& array, PreviewOptions options = {}, Shape block = {1 << 20, 1 << 20}) {
  const Scratch folder;
  options.longest_side = 500;
  Preview preview(folder / "picture.png", IfExists::refuse, options);
  preview.begin(array.shape, ElementType::float64, block);
  const auto source = source_of(array, ElementType::float64);
  for (std::int64_t top = round_down(array.shape.rows - 1, block.rows); top >= 0;
       top -= block.rows) {
    for (std::int64_t left = round_down(array.shape.cols - 1, block.cols); left >= 0;
         left -= block.cols) {
      const Box box =
          Box{top, left, top + block.rows, left + block.cols}.clipped(Box::of(array.shape));
      std::vector<double> cells(box.cells());
      source->read(box, cells.data());
      preview.write(box, cells.data());
    }
  }
  const PictureFacts facts = preview.commit();
  return {read_png(folder / "picture.png"), facts};
}

Colour gray(std::uint8_t level) {
  return {level, level, level};
}

std::string labels(const Ticks& ticks) {
  std::string text;
  for (const Tick& tick : ticks.ticks) text += tick.label + " ";
  return text + ticks.note;
}

}  // namespace

TEST_CASE("colours span the finite cells, and missing ones are off the scale", "[io]") {
  const Array array{{2, 3}, {-1e308, 5e307, INFINITY, 1e308, NAN, -INFINITY}};
  const Drawn drawn = draw(array, {.colormap = Colormap::gray});
  CHECK(drawn.facts.low == -1e308);
  CHECK(drawn.facts.high == 1e308);
  CHECK(drawn.at(0.2, 0.1) == gray(0));
  CHECK(drawn.at(0.2, 0.5) == gray(191));
  CHECK(drawn.at(0.2, 0.9) == gray(255));
  CHECK(drawn.at(0.8, 0.9) == gray(0));
  CHECK(drawn.at(0.8, 0.5)[0] != drawn.at(0.8, 0.5)[2]);
  CHECK(draw(array, {.rows_rise = true, .colormap = Colormap::gray}).at(0.2, 0.1) == gray(255));
  CHECK(draw(Array::filled({2, 2}, NAN)).at(0.5, 0.5) == gray(200));
}

TEST_CASE("a thin grid is stretched, and its cells are averaged in any order", "[io]") {
  Array stripes = Array::filled({5, 4096}, 0);
  for (std::int64_t i = 0; i < stripes.shape.cells(); ++i)
    stripes.cells[i] = i % 4096 < 2048 ? 3 * (i % 2) : i % 4096 < 3072 ? 0 : 5;
  const Drawn drawn = draw(stripes, {.colormap = Colormap::gray});
  CHECK(drawn.facts.area.rows() > drawn.facts.area.cols() / 3);
  CHECK(drawn.at(0.5, 0.25)[0] == Approx(255 * 1.5 / 5).margin(1));
  CHECK(drawn.picture.pixels ==
        draw(stripes, {.colormap = Colormap::gray}, {2, 37}).picture.pixels);
}

TEST_CASE("each kind of scale takes a fitting range", "[io]") {
  const auto range = [](const Drawn& drawn) {
    return std::pair(drawn.facts.low, drawn.facts.high);
  };
  Array ramp = Array::filled({1, 101}, 0);
  std::iota(ramp.cells.begin(), ramp.cells.end(), -30);
  CHECK(range(draw(ramp, {.colormap = Colormap::diverging})) == std::pair(-70.0, 70.0));
  CHECK(range(draw(ramp, {.range = {{{10, true}, {50}}}})) == std::pair(-20.0, 50.0));

  const Drawn constant = draw(Array::filled({700, 700}, 0.1));
  CHECK(constant.facts.low == Approx(0.09));
  CHECK(constant.facts.high == Approx(0.11));

  // Averaged, 359 and 1 would give south.
  Array north = Array::filled({2, 4096}, 180);
  for (std::int64_t col = 0; col < 4096; ++col) north.at(0, col) = col % 2 == 0 ? 359 : 1;
  const Drawn compass = draw(north, preview_options_for("/aspect"));
  CHECK(range(compass) == std::pair(0.0, 360.0));
  CHECK(compass.at(0.2, 0.5)[0] < 60);
  CHECK(compass.at(0.8, 0.5)[0] > 200);
}

TEST_CASE("ticks are round, and their labels are short and distinct", "[io]") {
  CHECK(labels(round_ticks(4457.5, 14176.2, 6)) == "6000 8000 10000 12000 14000 ");
  CHECK(labels(round_ticks(-0.3, 0.1, 5)) == "-0.3 -0.2 -0.1 0.0 0.1 ");
  CHECK(labels(round_ticks(-0.5, 1.5, 10, 1)) == "0 1 ");
  CHECK(labels(round_ticks(0, 3.1e-12, 4)) == "0 1 2 3 ×1e-12");
  CHECK(labels(round_ticks(-1e308, 1e308, 3)) == "-1 0 1 ×1e308");
  CHECK(labels(round_ticks(1e9, 1e9 + 3, 4)) == "0 1 2 3 +1000000000");
  CHECK(labels(round_ticks(1e9 - 2, 1e9 + 1, 4)) == "-2 -1 0 1 +1000000000");
}

TEST_CASE("a tick stands where its coordinate is, however cells are spaced", "[io]") {
  const PreviewAxis axis{"depth", {{0, 0.1}, {50, 2}, {99, 2.9}}};
  const Drawn drawn = draw(Array::filled({100, 100}, 0), {.x = axis});
  const Box area = drawn.facts.area;
  std::vector<double> columns;
  for (std::int64_t x = area.left; x < area.right; ++x) {
    if (drawn.picture.brightness(area.bottom + 3, x) < drawn.picture.brightness(0, 0))
      columns.push_back((x - area.left + 0.5) * 100 / area.cols() - 0.5);
  }
  // These are the ticks at 1 and 2.
  CHECK_THAT(columns, Catch::Matchers::Approx(std::vector{50 * 0.9 / 1.9, 50.0}).margin(0.5));
}

TEST_CASE("an uneven axis is marked along all its length", "[io]") {
  // Round ticks over the whole range would leave nine tenths of it with only the one at 0.
  const PreviewAxis axis{"depth", {{0, 0}, {90, 400}, {99, 5000}}};
  const Drawn drawn = draw(Array::filled({100, 100}, 0), {.x = axis});
  const Box area = drawn.facts.area;
  int ticks = 0;
  for (std::int64_t x = area.left + area.cols() / 10; x < area.right - area.cols() / 5; ++x)
    ticks += drawn.picture.brightness(area.bottom + 3, x) < drawn.picture.brightness(0, 0) ? 1 : 0;
  CHECK(ticks > 0);
}

TEST_CASE("an axis with a name and no coordinate is labelled as an index", "[io]") {
  const PreviewOptions options =
      preview_options_for("u", {.dimensions = {{"plane", 4}, {"", 5}}}, std::nullopt);
  CHECK(options.y.label == "plane (index)");
  CHECK(options.x.label == "column");
}

}  // namespace chunkrun::test::io_preview
