#include <fmt/format.h>

#include <chunkrun/io/series_reader.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace chunkrun::test::io_series_reader {

TEST_CASE("series that are columns of one dataset decode each chunk once", "[io]") {
  const Scratch folder;
  const Array cells = Array::random({4000, 200}, 1);
  const Shape chunk = GENERATE(Shape{100, 200}, Shape{4000, 1}, Shape{500, 50});
  write_dataset(folder / "in.h5", "/u", cells,
                {.chunk = chunk, .configure = [](hid_t list) { H5Pset_deflate(list, 1); }});
  std::vector<SeriesSpec> specs;
  specs.reserve(200);
  for (int col = 0; col < 200; ++col)
    specs.push_back({folder / "in.h5", "/u", Slice::parse(fmt::format(":,{}", col))});
  SeriesReader reader(specs, 8 * mebibyte, [](const std::string& text) { FAIL(text); });
  Array read = Array::filled(cells.shape, 0);
  for (std::int64_t step = 0; step < 4000; ++step) {
    for (int col = 0; col < 200; ++col) read.at(step, col) = reader.value(col, step);
  }
  CHECK(difference(read, cells) == "");
  CHECK(reader.chunks_decoded() == cells.shape.cells() / chunk.cells());
}

}  // namespace chunkrun::test::io_series_reader
