#include "support/catch.hpp"
#include "support/trial.hpp"
#include "support/variations.hpp"

namespace chunkrun::test::kernels_thin_grids {

TEST_CASE("a long thin grid has the interpreter's bits at every boundary", "[kernels][slow]") {
  const std::vector<Shape> shapes{{1, 4100}, {4100, 1}, {3, 4099}, {4099, 5}};
  const std::vector<std::string> boundaries = mixed_boundaries();
  for (std::size_t i = 0; i < 2 * boundaries.size(); ++i) {
    Trial trial{lopsided_stencil(), {{"u", Array::random(shapes[i % 4], 1)}}, {boundaries[i / 2]}};
    trial.run.steps = 3;
    CHECK(trial.fault() == "");
  }
}

TEST_CASE("a column's windows take no more memory than a square's", "[kernels]") {
  const auto peak = [](Shape shape) {
    return run_on_device({}, Stencil::load("heat"), {{"u", Array::random(shape, 1)}}, {})
        .device.peak_bytes;
  };
  CHECK(peak({1 << 16, 1}) <= peak({256, 256}));
}

}  // namespace chunkrun::test::kernels_thin_grids
