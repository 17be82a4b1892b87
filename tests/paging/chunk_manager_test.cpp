#include <algorithm>
#include <chunkrun/paging/device_probe.hpp>
#include <cstring>

#include "support/catch.hpp"
#include "support/epochs.hpp"
#include "support/errors.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::paging_chunk_manager {
namespace {

constexpr Shape shape{256, 256};
constexpr Shape tile{32, 32};
constexpr std::int64_t grid_bytes = shape.cells() * 4;
constexpr std::int64_t tile_count = shape.cells() / tile.cells();

// A manager with one random grid, for counting what runs of `heat` do.
struct Bench {
  Bench(std::int64_t budget, Transfer transfer)
      : manager(on_test_device({.device_memory = budget, .tile = tile, .transfer = transfer})),
        u(manager.attach(source_of(start))) {}

  RunSummary run(const RunOptions& options) {
    return simulate(manager, heat, {{"u", u}}, options).get();
  }
  DeviceStatistics device() { return manager.statistics().get().devices.front(); }
  std::string error_after(std::int64_t steps) {
    return difference(read_all(u), interpret(heat, {{"u", start}}, steps).at("u"));
  }

  Stencil heat = Stencil::load("heat");
  Array start = Array::random(shape, 1);
  ChunkManager manager;
  Grid u;
};

class FailingSource final : public TileSource {
 public:
  Shape shape() const override { return paging_chunk_manager::shape; }
  ElementType type() const override { return ElementType::float32; }
  void read(const Box& region, void* cells) override {
    if (region.top >= 128) throw IoError("the disk is on fire");
    std::memset(cells, 0, static_cast<std::size_t>(region.cells()) * 4);
  }
};

}  // namespace

TEST_CASE("a grid that fits goes up once, and comes down only when it is read", "[paging]") {
  Bench bench(4 * grid_bytes, GENERATE(from_range(available_transfers())));
  bench.run({.steps = 20, .epoch = 4});
  bench.run({.steps = 5});
  CHECK(bench.device().bytes_up == grid_bytes);
  CHECK(bench.device().bytes_down == 0);
  CHECK(bench.device().evictions == 0);
  CHECK(bench.device().cells_computed == 25 * shape.cells());
  CHECK(bench.error_after(25) == "");
  CHECK(bench.device().bytes_down == grid_bytes);
}

TEST_CASE("a paged run keeps to its budget, and moves each new tile down at most once",
          "[paging]") {
  constexpr std::int64_t budget = grid_bytes * 3 / 4;
  Bench bench(budget, GENERATE(from_range(available_transfers())));
  const Plan plan = bench.run({.steps = 24, .epoch = 4}).plan;
  const DeviceStatistics device = bench.device();
  CHECK(device.peak_bytes <= budget);
  CHECK(device.peak_bytes > plan.buffer_count * plan.bands[0].buffer_bytes);
  CHECK(device.evictions > 0);
  CHECK(device.bytes_down <= 6 * grid_bytes);
  CHECK(device.bytes_up == device.cache_misses * tile.cells() * 4);
  CHECK(device.cells_computed >= 24 * shape.cells());
  CHECK(bench.error_after(24) == "");
}

TEST_CASE("windows read exactly the tiles of the plan, and compute its shrinking margins",
          "[paging]") {
  Bench bench(grid_bytes / 2, Transfer::pinned);
  const Plan plan = bench.run({.steps = 6, .epoch = 3}).plan;
  const Workload work{Tiling(shape, tile), bench.heat.step_operator({}).rule->footprint(), 6};
  std::int64_t reads = 0;
  std::int64_t updates = 0;
  for (const std::int64_t index : {0, 1}) {
    for (const Window& window : plan_epoch(work, plan, index, 3 * index).windows) {
      reads += std::ssize(work.tiling.pieces(window.gathered));
      // Skewed windows have margins only round their whole chain.
      for (const std::int64_t margin : {2, 1, 0})
        updates += window.follows()
                       ? 0
                       : window.chain.grown({margin, margin}).clipped(Box::of(shape)).cells();
    }
  }
  const DeviceStatistics device = bench.device();
  CHECK(device.cache_hits + device.cache_misses == reads);
  CHECK(device.cells_computed == updates);
  CHECK(device.launches == 2 * plan.window_count);
}

TEST_CASE("longer epochs move fewer bytes", "[paging]") {
  const auto bytes_up = [](std::int64_t epoch) {
    Bench bench(grid_bytes / 2, Transfer::pinned);
    bench.run({.steps = 16, .epoch = epoch});
    return bench.device().bytes_up;
  };
  CHECK(bytes_up(1) > 6 * bytes_up(16));
}

TEST_CASE("turning round at the end of a sweep finds tiles in the cache", "[paging]") {
  // With no neighbours to read, a hit can come only from the sweep before.
  const Outcome outcome = run_on_device(
      {.device_memory = grid_bytes / 2, .tile = tile, .transfer = Transfer::pinned},
      Stencil("u = u + 1"), {{"u", Array::filled(shape, 1)}}, {.steps = 4, .epoch = 1});
  CHECK(outcome.device.cache_hits + outcome.device.cache_misses == 4 * tile_count);
  CHECK(outcome.device.cache_hits >= 3 * tile_count / outcome.summary.plan.window_count);
  CHECK(difference(outcome.fields.at("u"), Array::filled(shape, 5)) == "");
}

TEST_CASE("old versions are dropped, so the host's memory does not grow with the steps",
          "[paging][slow]") {
  Bench bench(grid_bytes / 4, GENERATE(from_range(available_transfers())));
  bench.run({.steps = 40, .epoch = 2});
  const Statistics statistics = bench.manager.statistics().get();
  CHECK(statistics.bytes_read == grid_bytes);
  CHECK(statistics.host_peak_bytes < grid_bytes * 3 / 2);
}

TEST_CASE("zeros and fields that are only written never cross the link", "[paging][slow]") {
  const Outcome outcome = run_on_device(
      {.tile = tile, .transfer = Transfer::pinned}, Stencil("total = total + u; copy = u"),
      {{"u", Array::filled(shape, 2)}, {"copy", Array::filled(shape, 7)}}, {.steps = 3});
  CHECK(outcome.device.bytes_up == grid_bytes);
  CHECK(difference(outcome.fields.at("total"), Array::filled(shape, 6)) == "");
  CHECK(difference(outcome.fields.at("copy"), Array::filled(shape, 2)) == "");
}

TEST_CASE("one budget serves runs with different windows, types and grids in turn",
          "[paging][slow]") {
  constexpr std::int64_t budget = grid_bytes;
  Bench bench(budget, GENERATE(from_range(available_transfers())));
  const StencilOptions wide{.type = ElementType::float64};
  const Arrays other{{"u", Array::random({90, 70}, 2, wide.type)}};
  for (const std::int64_t epoch : {1, 9}) {
    bench.run({.steps = 9, .epoch = epoch});
    CHECK(difference(run_on_device(bench.manager, bench.heat, other, {.steps = 3}, wide).fields,
                     interpret(bench.heat, other, 3, wide)) == "");
  }
  CHECK(bench.error_after(18) == "");
  CHECK(bench.device().peak_bytes <= budget);
}

TEST_CASE("a device whose buffers are much smaller than its memory is used in slabs", "[paging]") {
  DeviceInfo small = test_device();
  small.memory_bytes = 4 * mebibyte;
  small.max_buffer_bytes = mebibyte;
  const Stencil heat = Stencil::load("heat");
  const Arrays inputs{{"u", Array::random({768, 768}, 3)}};
  const Outcome outcome = run_on_device(
      {.devices = {small}, .device_memory = 4 * mebibyte, .transfer = Transfer::pinned}, heat,
      inputs, {.steps = 3});
  CHECK(outcome.summary.plan.bands[0].buffer_bytes <= mebibyte);
  CHECK(outcome.device.peak_bytes <= 4 * mebibyte);
  CHECK(difference(outcome.fields, interpret(heat, inputs, 3)) == "");
}

TEST_CASE("a budget above the device's memory is lowered with a warning", "[paging]") {
  std::string warning;
  ChunkManager manager({.device_memory = test_device().memory_bytes + 1,
                        .on_warning = [&](const std::string& text) { warning = text; }});
  CHECK(manager.statistics().get().devices.front().budget_bytes <= test_device().memory_bytes);
  CHECK_THAT(warning, Contains("has only"));
}

TEST_CASE("calls take effect in order, even if their grids' handles have gone", "[paging]") {
  Bench bench(grid_bytes / 2, Transfer::automatic);
  Pending<RunSummary> orphan =
      simulate(bench.manager, bench.heat, {{"u", bench.manager.attach(source_of(bench.start))}},
               {.steps = 2});
  for (int i = 0; i < 3; ++i) simulate(bench.manager, bench.heat, {{"u", bench.u}}, {.steps = 2});
  CHECK(bench.error_after(6) == "");
  CHECK(orphan.get().plan.grid == shape);
}

TEST_CASE("prefetch and move_to_host move a grid without changing it", "[paging]") {
  Bench bench(4 * grid_bytes, GENERATE(from_range(available_transfers())));
  bench.u.prefetch().get();
  CHECK(bench.device().bytes_up == grid_bytes);
  bench.run({.steps = 2});
  CHECK(bench.device().cache_hits == tile_count);
  bench.u.move_to_host().get();
  CHECK(bench.device().bytes_down == grid_bytes);
  bench.run({.steps = 2});
  CHECK(bench.device().bytes_up == 2 * grid_bytes);
  CHECK(bench.error_after(4) == "");
}

TEST_CASE("a refused run leaves the grid and the manager as they were", "[paging]") {
  Bench bench(grid_bytes / 8, Transfer::automatic);
  CHECK_THROWS_AS(bench.run({.steps = 100, .epoch = 100}), BudgetError);
  CHECK_THROWS_AS(bench.run({.steps = -1}), UsageError);
  const Stencil pair("u = v");
  const auto run_pair = [&](const Grid& v) {
    simulate(bench.manager, pair, {{"u", bench.u}, {"v", v}}, {}).get();
  };
  CHECK_THAT(message_of([&] { run_pair(bench.u); }), Contains("two fields"));
  CHECK_THAT(message_of([&] {
               run_pair(bench.manager.create({4, 4}, ElementType::float32));
             }),
             Contains("4x4"));
  CHECK_THAT(message_of([&] { run_pair(bench.manager.create(shape, ElementType::float64)); }),
             Contains("float64"));
  CHECK_THAT(message_of([&] { run_pair(ChunkManager().create(shape, ElementType::float32)); }),
             Contains("another manager"));
  bench.run({.steps = 2});
  CHECK(bench.error_after(2) == "");
}

TEST_CASE("a source's failure reaches each call that reads it", "[paging]") {
  Bench bench(grid_bytes / 4, GENERATE(from_range(available_transfers())));
  bench.u = bench.manager.attach(std::make_shared<FailingSource>());
  CHECK(message_of<IoError>([&] { bench.run({.steps = 10}); }) == "the disk is on fire");
  CHECK_THROWS_AS(read_all(bench.u), IoError);
}

TEST_CASE("progress rises to 1", "[paging]") {
  Bench bench(grid_bytes / 2, Transfer::automatic);
  std::vector<double> shares;
  bench.run(
      {.steps = 12, .epoch = 4, .on_progress = [&](double share) { shares.push_back(share); }});
  REQUIRE(shares.size() > 3);
  CHECK(std::is_sorted(shares.begin(), shares.end()));
  CHECK(shares.back() == 1);
}

TEST_CASE("a run of any length stops on request", "[paging]") {
  Bench bench(GENERATE(grid_bytes / 2, 4 * grid_bytes), Transfer::automatic);
  std::stop_source stop;
  CHECK_THROWS_AS(bench.run({.steps = max_steps,
                             .on_progress = [&](double /*share*/) { stop.request_stop(); },
                             .stop = stop.get_token()}),
                  Cancelled);
}

TEST_CASE("a device's ceilings are measured over the link that is asked for", "[paging]") {
  DeviceInfo small = test_device();
  small.memory_bytes = 128 * mebibyte;
  const Transfer transfer = GENERATE(from_range(available_transfers()));
  const DeviceRates rates = measure_rates(small, transfer);
  CHECK(rates.transfer == transfer);
  CHECK(rates.copy > 0);
  CHECK((rates.each_way_at_once > 0) == (transfer != Transfer::shared));
}

}  // namespace chunkrun::test::paging_chunk_manager
