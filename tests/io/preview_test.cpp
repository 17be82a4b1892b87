#include <catch2/catch.hpp>
#include <cmath>

#include "support/files.hpp"

namespace chunkrun::test {
namespace {

Picture picture_of(const Array& array) {
  const Scratch folder;
  Preview preview(folder / "picture.png", IfExists::refuse);
  preview.begin(array.shape, ElementType::float64, array.shape);
  preview.write(Box::of(array.shape), array.cells.data());
  preview.commit();
  return read_png(folder / "picture.png");
}

}  // namespace

TEST_CASE("higher cells are brighter, row 0 is at the top, and missing cells are grey", "[io]") {
  const Picture picture = picture_of({{2, 2}, {-1e308, 0, 1e308, NAN}});
  REQUIRE(picture.size == Shape{512, 512});
  CHECK(picture.brightness(0, 0) < picture.brightness(0, 511));
  CHECK(picture.brightness(0, 511) < picture.brightness(511, 0));
  CHECK(picture.pixels.back() == std::array<std::uint8_t, 3>{200, 200, 200});
}

TEST_CASE("a large grid is averaged down, and a thin one stays visible", "[io]") {
  Array stripes = Array::filled({1, 4096}, 0);
  for (std::int64_t col = 0; col < 4096; ++col)
    stripes.at(0, col) = col < 2048 ? static_cast<double>(col % 2) : col < 3072 ? 0.5 : 1;
  const Picture picture = picture_of(stripes);
  REQUIRE(picture.size == Shape{32, 1024});
  CHECK(picture.brightness(0, 0) == picture.brightness(31, 600));
  CHECK(picture.brightness(0, 0) < picture.brightness(0, 1023));
}

}  // namespace chunkrun::test
