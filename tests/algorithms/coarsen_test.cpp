#include <chunkrun/algorithms/coarsen.hpp>

#include "algorithms/trials.hpp"
#include "support/catch.hpp"

namespace chunkrun::test::algorithms_coarsen {
namespace {

Array plain_blocks(const Array& cells, Shape by, BlockFold with) {
  const Shape shape{ceil_div(cells.shape.rows, by.rows), ceil_div(cells.shape.cols, by.cols)};
  Array folded = Array::filled(shape, NAN);
  Array counts = Array::filled(shape, 0);
  for (std::int64_t row = 0; row < cells.shape.rows; ++row) {
    for (std::int64_t col = 0; col < cells.shape.cols; ++col) {
      const double cell = cells.at(row, col);
      if (std::isnan(cell)) continue;
      double& result = folded.at(row / by.rows, col / by.cols);
      result = counts.at(row / by.rows, col / by.cols)++ == 0 ? cell
               : with == BlockFold::min                       ? std::min(result, cell)
               : with == BlockFold::max                       ? std::max(result, cell)
                                                              : result + cell;
    }
  }
  if (with == BlockFold::mean)
    std::ranges::transform(folded.cells, counts.cells, folded.cells.begin(), std::divides());
  return folded;
}

Array coarsened(const Array& cells, ElementType type, const CoarsenOptions& options,
                const ManagerOptions& manager = on_test_device()) {
  Array result = Array::filled(plain_blocks(cells, options.by, options.with).shape, -1);
  const Statistics statistics = coarsen({.input = input_from("", source_of(cells, type)),
                                         .outputs = {output_to("", std::span(result.cells))},
                                         .manager = manager},
                                        options)
                                    .statistics;
  CHECK(statistics.host_peak_bytes <= manager.host_memory.value_or(INT64_MAX));
  CHECK(statistics.devices[0].peak_bytes <= manager.device_memory.value_or(INT64_MAX));
  return result;
}

ManagerOptions any_schedule() {
  ManagerOptions options = on_test_device({}, once_in(4) ? 2 : 1);
  if (!once_in(4)) options.tile = Shape{between(4, 40), between(4, 40)};
  if (once_in(2)) options.host_memory = options.device_memory = between(256, 512) * kibibyte;
  return options;
}

// Blocks of over 32 cells a side take two stages, and those of over 1024 three.
std::pair<Shape, Shape> any_grid_and_block() {
  if (once_in(8)) return {{between(1, 3), between(1000, 2500)}, {2, between(1000, 1200)}};
  const auto side = [] { return once_in(3) ? between(30, 110) : between(1, 6); };
  return {{between(1, 100), between(1, 100)}, {side(), side()}};
}

}  // namespace

TEST_CASE("blocks are those of a plain loop, under any tile, budget and device count",
          "[algorithms][slow]") {
  const auto trial = [] {
    const auto [shape, by] = any_grid_and_block();
    // Sums of whole numbers are the same in any order.
    Array cells = Array::whole(shape, static_cast<unsigned>(between(0, 999)), -9, 99);
    if (once_in(2)) punch_holes(cells, one_of<int>({1, 2, 9}));
    if (once_in(4)) cells.cells.front() = -(cells.cells.back() = INFINITY);
    const auto with = static_cast<BlockFold>(between(0, 3));
    const auto type = once_in(3) ? ElementType::float64 : ElementType::float32;
    return difference(coarsened(cells, type, {by, with}, any_schedule()),
                      plain_blocks(cells, by, with));
  };
  CHECK(first_fault(60, trial) == "");
}

TEST_CASE("no schedule changes the rounding of a block's sum", "[algorithms]") {
  const auto trial = [] {
    const auto [shape, by] = any_grid_and_block();
    Array cells = Array::random(shape, 1, ElementType::float64);
    for (double& cell : cells.cells) cell = std::exp(20 * cell) * cell;
    return difference(coarsened(cells, ElementType::float64, {by}, any_schedule()),
                      coarsened(cells, ElementType::float64, {by}));
  };
  CHECK(first_fault(20, trial) == "");
}

}  // namespace chunkrun::test::algorithms_coarsen
