#include <chunkrun/api/choices.hpp>
#include <chunkrun/core/grid_size.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/io/compression.hpp>

#include "fuzz_target.hpp"

namespace chunkrun::test {

void fuzz(std::string_view input) {
  allowing_refusal([&] {
    const std::int64_t bytes = parse_size(input, gibibyte);
    require(bytes >= 0, "a size is not negative");
    if (bytes < 1000 * 1024 * gibibyte) {
      require(parse_size(format_size(bytes), 0) >= bytes, "a printed size is safe as a budget");
    }
  });
  allowing_refusal([&] {
    const Shape shape = parse_shape(input);
    require(shape.cells() > 0 && parse_shape(format_shape(shape)) == shape, "a shape reads back");
  });
  allowing_refusal([&] {
    const GridSize size = GridSize::parse(input);
    require(size.cells() > 0 && GridSize::parse(size.text()) == size, "a size reads back");
  });
  allowing_refusal([&] {
    const Seconds duration = parse_duration(input);
    require(duration.count() > 0, "a duration is positive");
  });
  allowing_refusal([&] { Compression::parse(input).check(); });
}

}  // namespace chunkrun::test
