#include <chunkrun/core/computed_source.hpp>
#include <numeric>

#include "algorithms/plain.hpp"
#include "algorithms/trials.hpp"
#include "drainage/forest.hpp"
#include "support/catch.hpp"
#include "support/failing.hpp"
#include "support/files.hpp"
#include "support/full_run.hpp"

namespace chunkrun::test::algorithms_drain {
namespace {

Arrays all_products() {
  return {{"filled", {}}, {"direction", {}}, {"accumulation", {}}, {"basins", {}}};
}

GridJobReport drain_plainly(const GridJob& job) {
  return drain(job);
}

// Noise of few or many levels, which may lie on hills and have holes.
Array random_terrain(ElementType type) {
  const Shape shape{between(1, 50), between(1, 50)};
  const auto seed = static_cast<unsigned>(between(0, 999));
  Array heights = once_in(3) ? Array::random(shape, seed, type)
                             : Array::whole(shape, seed, -1, one_of<int>({-1, 0, 1, 6}));
  const double relief = one_of<double>({0, 2, 9});
  const bool is_smooth = once_in(4);
  for (std::int64_t row = 0; row < shape.rows && relief > 0; ++row) {
    for (std::int64_t col = 0; col < shape.cols; ++col) {
      const double hill = std::round(relief * std::sin(static_cast<double>(row + seed) / 7) *
                                     std::cos(static_cast<double>(col) / 5));
      heights.at(row, col) = is_smooth ? hill : static_cast<float>(hill + heights.at(row, col));
    }
  }
  if (once_in(2)) punch_holes(heights, one_of<int>({1, 3, 30, 300}));
  return heights;
}

std::string drain_trial() {
  const ElementType type = once_in(3) ? ElementType::float64 : ElementType::float32;
  const Array heights = random_terrain(type);
  // With the second, whole heights make ties between sides and corners.
  const auto size = one_of<CellSize>({{1, 1}, {30, 40}, {5, 0.7}});
  const auto sides =
      Boundary::parse(one_of<std::string>({"nearest", "nearest", "x=wrap", "y=wrap"}));
  Arrays expected = plain::drainage(heights, size, sides);
  std::int64_t raised = 0;
  for (std::size_t i = 0; i < heights.cells.size(); ++i)
    raised += expected.at("filled").cells[i] > heights.cells[i];
  while (expected.size() > 1 && once_in(3))
    expected.erase(std::next(expected.begin(), between(0, std::ssize(expected) - 1)));
  Arrays results = expected;
  GridJobReport report;
  const std::string fault =
      fault_under_any_schedule(job_between(heights, results, type, sides),
                               [&](const GridJob& job) { return report = drain(job, {size}); });
  if (report.counts.at("raised_cells") != raised) return "the count of raised cells is wrong";
  return fault + difference(results, expected);
}

// A channel one cell wide between walls, from the edge to the middle. It falls by `slope` a cell
// on its way in.
Array spiral(std::int64_t side, double slope) {
  Array heights = Array::filled({side, side}, 1e6);
  Shape at{1, 0};
  Shape step{0, 1};
  double height = 0;
  heights.at(1, 0) = height;
  for (std::int64_t leg = 0, length = side - 2; length > 0; ++leg) {
    for (std::int64_t i = 0; i < length; ++i) {
      at = {at.rows + step.rows, at.cols + step.cols};
      heights.at(at.rows, at.cols) = height -= slope;
    }
    step = {step.cols, -step.rows};
    length -= leg == 0 ? 1 : leg % 2 == 0 ? 2 : 0;
  }
  return heights;
}

}  // namespace

TEST_CASE("drainage is that of plain methods, under any tile, budget and device count",
          "[algorithms][slow]") {
  CHECK(first_fault(150, drain_trial) == "");
}

TEST_CASE("a spiral valley drains through its mouth, whether it rises, is level or is a lake",
          "[algorithms]") {
  const Array heights = spiral(61, GENERATE(-1, 0, 1));
  Arrays results = all_products();
  GridJob job = job_between(heights, results);
  job.manager.tile = Shape{7, 9};
  drain(job);
  CHECK(difference(results, plain::drainage(heights, {})) == "");
  CHECK(results.at("accumulation").at(1, 0) >= 59 * 59);
}

TEST_CASE("a flat of many tiles drains through one notch, within the least budget",
          "[algorithms]") {
  const Shape shape{150, 200};
  Array heights = Array::filled(shape, 9);
  for (std::int64_t row = 1; row + 1 < shape.rows; ++row)
    std::fill_n(&heights.at(row, 1), shape.cols - 2, 1);
  heights.at(0, 100) = 5;
  Arrays results = all_products();
  GridJob job = job_between(heights, results);
  job.manager.tile = Shape{12, 12};
  job.manager.host_memory = named_budget(job, drain_plainly);
  const GridJobReport report = drain(job);
  CHECK(difference(results, plain::drainage(heights, {})) == "");
  CHECK(results.at("accumulation").at(0, 100) == static_cast<double>(shape.cells()));
  CHECK(report.counts == std::map<std::string, std::int64_t>{{"flat_cells", 148 * 198},
                                                             {"outlets", 1},
                                                             {"raised_cells", 148 * 198}});
  CHECK(report.statistics.host_peak_bytes <= *job.manager.host_memory);
}

TEST_CASE("infinite heights are walls and pits", "[algorithms]") {
  Array heights = Array::whole({20, 20}, 1, 0, 3);
  for (double& height : heights.cells)
    height = height == 0 ? -INFINITY : height == 1 ? 1 : INFINITY;
  Arrays results = all_products();
  GridJob job = job_between(heights, results);
  job.manager.tile = Shape{6, 7};
  drain(job);
  CHECK(difference(results.at("filled"), plain::drainage(heights, {}).at("filled")) == "");
  double drained = 0;
  for (std::size_t i = 0; i < heights.cells.size(); ++i)
    drained += results.at("direction").cells[i] == 0 ? results.at("accumulation").cells[i] : 0;
  CHECK(drained == 400);
}

TEST_CASE("inflows along the rims add up past 2^32", "[algorithms]") {
  using namespace algorithms;
  const std::vector<Index> next{2, 2, 4, 3, 4};
  std::vector<std::int64_t> inflows{3'000'000'000, 3'000'000'001, 5, 7, 1'000'000'000'000};
  std::vector<std::byte> memory(Arena::slack_bytes);
  Arena arena(memory);
  add_downstream(next, upstream_first(next, arena), inflows);
  CHECK(inflows == std::vector<std::int64_t>{3'000'000'000, 3'000'000'001, 6'000'000'006, 7,
                                             1'006'000'000'006});
}

TEST_CASE("a slope of over 2^32 cells drains through one corner", "[algorithms][slow]") {
  // It takes minutes of processor time, and 21 GiB of memory or scratch.
  if (!is_full_run()) return;
  const Shape shape{65537, 65536};
  const auto slope = [](std::int64_t row, std::int64_t col, std::span<double> heights) {
    std::iota(heights.begin(), heights.end(), static_cast<double>(row + col));
  };
  std::vector<std::uint64_t> first_row(static_cast<std::size_t>(shape.cols));
  const auto keep_first_row = [&](const CallerArray::Block& block, const void* cells) {
    if (block[0].start > 0) return;
    std::copy_n(static_cast<const std::uint64_t*>(cells), block[1].count,
                first_row.begin() + block[1].start);
  };
  const auto array_for = [&](const OutputLayout& layout) {
    REQUIRE(layout.type == ElementType::uint64);
    return CallerArray{.sides = layout.sides, .type = layout.type, .write = keep_first_row};
  };
  const GridJobReport report =
      drain({.input = input_from("", computed_source(shape, ElementType::float32, slope)),
             .outputs = {output_to_array("accumulation", array_for)},
             .manager = on_test_device()});
  CHECK(report.counts.at("outlets") == 1);
  CHECK(first_row[0] == 4'295'032'832);
  // Water goes north-west to the first row, and then west.
  for (const std::uint64_t col : {1U, 512U, 40'000U, 65'535U})
    CHECK(first_row[col] == (65'536 - col) * (65'537 - col) / 2);
}

TEST_CASE("drainage that is stopped in any pass, or that fails, leaves no file", "[algorithms]") {
  const Scratch folder;
  const Array heights = Array::whole({40, 40}, 1, 0, 3);
  GridJob job{.input = input_from("", source_of(heights)),
              .outputs = {{"filled", folder / "a.h5"}, {"basins", folder / "b.zarr"}},
              .manager = on_test_device({.tile = Shape{8, 8}})};
  for (const double last_share : {0.0, 0.35, 0.5, 0.7, 0.9, 0.999}) {
    std::stop_source stop;
    job.stop = stop.get_token();
    job.on_progress = [&](double share) { share > last_share&& stop.request_stop(); };
    CHECK_THROWS_AS(drain(job), Cancelled);
    CHECK(folder.names().empty());
  }
  std::vector<double> shares;
  job.stop = {};
  job.on_progress = [&](double share) { shares.push_back(share); };
  const auto source = std::make_shared<FlakySource>(heights);
  job.input = input_from("", source);
  CHECK_THAT(message_of<IoError>([&] { drain(job); }), Contains("a bad sector"));
  CHECK(folder.names().empty());

  source->is_broken = false;
  shares.clear();
  drain(job);
  CHECK(folder.names().size() == 2);
  CHECK(std::ranges::is_sorted(shares));
  CHECK(shares.back() == 1);
}

}  // namespace chunkrun::test::algorithms_drain
