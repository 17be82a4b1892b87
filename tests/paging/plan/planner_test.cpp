#include "plan/planner.hpp"

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/units.hpp>
#include <random>

#include "support/catch.hpp"
#include "support/epochs.hpp"

namespace chunkrun::test::core_planner {
namespace {

Workload five_point(Shape grid, std::int64_t budget, std::int64_t steps) {
  return {.tiling = Tiling(grid, default_tile(grid, budget)),
          .footprint = {.fields = {{true, true}}, .reach = {1, 1}},
          .steps = steps,
          .tile_follows_budget = true};
}

Machine large_gpu(std::int64_t budget) {
  return {.budget = budget, .max_buffer_bytes = 20 * gibibyte, .kernel = {"fused", 12, 2.8e12}};
}

std::int64_t least_bytes_used(const Workload& work, const Plan& plan, const Band& band) {
  return plan.buffer_count * band.buffer_bytes + work.slot_bytes();
}

std::int64_t smallest_budget(const Workload& work, const Machine& machine) {
  try {
    make_plan(work, {machine});
  } catch (const BudgetError& error) {
    return error.smallest_budget();
  }
  return 0;
}

void check_epoch(const Workload& work, const Plan& plan, const Epoch& epoch) {
  const Box grid = Box::of(work.tiling.grid());
  std::vector<int> writers(work.tiling.size());
  for (const Window& window : epoch.windows) {
    for (const Piece& piece : work.tiling.pieces(window.core)) {
      writers[piece.tile] += piece.in_tile.shape() == work.tiling.box(piece.tile).shape() ? 1 : 100;
    }
    const Box needed = window.core.grown(work.footprint.reach * epoch.steps);
    const Shape beyond{work.footprint.wraps_rows ? max_grid_side : 0,
                       work.footprint.wraps_cols ? max_grid_side : 0};
    const bool is_right = window.extent == needed.clipped(grid.grown(beyond)) &&
                          window.extent.rows() <= plan.bands[window.device].window.rows &&
                          window.extent.cols() <= plan.bands[window.device].window.cols;
    if (!is_right) FAIL("a window lacks its margin or overflows its buffer");
  }
  CHECK(writers == std::vector<int>(writers.size(), 1));
}

}  // namespace

TEST_CASE("a region past the grid's edge is made of the grid's repeats", "[core]") {
  const Tiling tiling({1, 9}, {1, 5});
  std::vector<std::int64_t> columns;
  for (const Piece& piece : tiling.pieces({0, -11, 1, 11})) {
    REQUIRE(piece.in_region.left == std::ssize(columns));
    for (std::int64_t col = piece.in_tile.left; col < piece.in_tile.right; ++col)
      columns.push_back(tiling.box(piece.tile).left + col);
  }
  CHECK(columns == std::vector<std::int64_t>{7, 8, 0, 1, 2, 3, 4, 5, 6, 7, 8,
                                             0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 1});
}

TEST_CASE("default tiles are 4 MiB, smaller under a small budget, and follow a narrow grid",
          "[core]") {
  CHECK(default_tile({65536, 65536}, 2 * gibibyte) == Shape{1024, 1024});
  CHECK(default_tile({1201, 2401}, 2 * mebibyte) == Shape{32, 32});
  CHECK(default_tile({1, 1'000'000'000}, 2 * gibibyte) == Shape{1, 1048576});
  CHECK(default_tile({100'000'000, 4}, 2 * gibibyte) == Shape{262144, 4});
  CHECK_THROWS_AS(default_tile({max_grid_side, max_grid_side}, gibibyte), UsageError);
}

TEST_CASE("a grid that fits is one window, visited once", "[core]") {
  const Plan plan =
      make_plan(five_point({32768, 32768}, 60 * gibibyte, 480), {large_gpu(60 * gibibyte)});
  CHECK(plan.bands[0].window_counts == Shape{1, 1});
  CHECK(plan.window == Shape{32768, 32768});
  CHECK(plan.epoch == 480);
}

TEST_CASE("a paged grid's epochs hide the link and recompute little", "[core]") {
  const Workload work = five_point({65536, 65536}, 2 * gibibyte, 2048);
  const Machine machine = large_gpu(2 * gibibyte);
  const Plan plan = make_plan(work, {machine});
  double cells_read = 0;
  for (const Window& window : plan_epoch(work, plan, 0, 0).windows)
    cells_read += static_cast<double>(window.extent.cells());
  const auto cells = static_cast<double>(work.tiling.grid().cells());
  CHECK(cells * static_cast<double>(plan.epoch) / machine.kernel.updates_per_second >
        4 * cells_read / machine.link_bytes_per_second);
  CHECK(cells_read < 1.25 * cells);
  CHECK(plan.epoch % 12 == 0);
}

TEST_CASE("each sweep starts where the last one ended, and moves to a neighbour each time",
          "[core]") {
  Workload work = five_point({4000, 4000}, 4 * mebibyte, 100);
  work.epoch = 10;
  const Plan plan = make_plan(work, {large_gpu(4 * mebibyte)});
  const std::vector<Window> first = plan_epoch(work, plan, 0, 0).windows;
  REQUIRE(std::min(plan.bands[0].window_counts.rows, plan.bands[0].window_counts.cols) > 2);
  CHECK(plan_epoch(work, plan, 1, plan.epoch).windows.front().core == first.back().core);
  for (std::size_t i = 1; i < first.size(); ++i) {
    CHECK(first[i].core.grown({1, 1}).clipped(first[i - 1].core).cells() > 1);
  }
}

TEST_CASE("bands follow the devices' speeds, and windows beside another band come first",
          "[core]") {
  Workload work = five_point({65536, 16384}, 2 * gibibyte, 1000);
  std::vector<Machine> machines(2, large_gpu(gibibyte));
  machines[0].kernel.updates_per_second *= 3;
  const Plan plan = make_plan(work, machines);
  CHECK(plan.bands[0].tiles == Box{0, 0, 48, 16});
  CHECK(plan.bands[1].tiles == Box{48, 0, 64, 16});
  for (const std::int64_t index : {0, 1}) {
    const std::vector<Window> windows = plan_epoch(work, plan, index, 0).windows;
    CHECK(windows[0].core.bottom == 48 * 1024);
    CHECK(windows[1].core.top == 48 * 1024);
  }
}

TEST_CASE("a grid that spills gets longer epochs", "[core]") {
  Workload work = five_point({65536, 65536}, 2 * gibibyte, 16384);
  const std::int64_t in_memory = make_plan(work, {large_gpu(2 * gibibyte)}).epoch;
  work.host_bytes = 4 * gibibyte;
  CHECK(make_plan(work, {large_gpu(2 * gibibyte)}).epoch > 2 * in_memory);
}

TEST_CASE("a disk that reads slowly gets narrower margins, since windows read them again",
          "[core]") {
  Workload work = five_point({65536, 65536}, 2 * gibibyte, 16384);
  work.host_bytes = 4 * gibibyte;
  const auto epoch_with = [&](DiskRates disk) {
    work.disk = disk;
    return make_plan(work, {large_gpu(2 * gibibyte)}).epoch;
  };
  CHECK(epoch_with({.write = 0.3e9, .read = 0.3e9}) < epoch_with({.write = 0.3e9, .read = 10e9}));
}

TEST_CASE("no buffer is larger than the device allows", "[core]") {
  Machine machine = large_gpu(4 * mebibyte);
  machine.max_buffer_bytes = mebibyte;
  CHECK(make_plan(five_point({768, 768}, 4 * mebibyte, 50), {machine}).bands[0].buffer_bytes <=
        mebibyte);
}

TEST_CASE("the smallest budget in a refusal works, and a byte less does not", "[core]") {
  const std::int64_t reach = GENERATE(1, 7, 300, 2000);
  const auto attempt = [&](std::int64_t budget) {
    Workload work = five_point({30000, 20000}, budget, 10);
    work.footprint.reach = {reach, reach};
    return smallest_budget(work, large_gpu(budget));
  };
  const std::int64_t smallest = attempt(100);
  REQUIRE(smallest > 100);
  CHECK(attempt(smallest) == 0);
  CHECK(attempt(smallest - 1) == smallest);
}

TEST_CASE("any plan writes each tile once, has whole margins, and keeps to the budget", "[core]") {
  std::mt19937 engine(7);
  const auto between = [&](std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(engine);
  };
  for (int trial = 0; trial < 300; ++trial) {
    Workload work{
        .tiling = Tiling({between(1, 300), between(1, 300)}, {between(4, 70), between(4, 70)}),
        .footprint = {.fields = {{true, true}, {true, between(0, 1) == 1}},
                      .reach = {between(0, 5), between(0, 5)},
                      .wraps_rows = between(0, 1) == 1,
                      .wraps_cols = between(0, 1) == 1},
        .steps = between(1, 60)};
    if (between(0, 1) == 1) work.epoch = between(1, 20);
    Machine machine = large_gpu(0);
    machine.shares_host_memory = between(0, 1) == 1;
    machine.budget = smallest_budget(work, machine) * between(4, 40) / 4;
    CAPTURE(trial);
    std::vector<Machine> machines(static_cast<std::size_t>(between(1, 4)), machine);
    for (Machine& one : machines)
      one.kernel.updates_per_second *= static_cast<double>(between(1, 50));
    const Plan plan = make_plan(work, machines);
    for (const Band& band : plan.bands) {
      CHECK(least_bytes_used(work, plan, band) <= machine.budget);
      CHECK(band.buffer_bytes >= band.window.rows * band.pitch * 4);
    }
    const std::int64_t last_start = (work.steps - 1) / plan.epoch * plan.epoch;
    const Epoch last = plan_epoch(work, plan, 1, last_start);
    CHECK(last_start + last.steps == work.steps);
    check_epoch(work, plan, plan_epoch(work, plan, 0, 0));
    check_epoch(work, plan, last);
  }
}

}  // namespace chunkrun::test::core_planner
