#include <chunkrun/paging/map.hpp>
#include <cmath>
#include <numeric>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/failing.hpp"
#include "support/property.hpp"
#include "support/thread_ranks.hpp"

namespace chunkrun::test::paging_map {
namespace {

// Takes every `stride`th cell of its box, by way of the work. It adds up the cells, and gives a
// second grid the number of each cell twice, side by side.
constexpr const char* source = R"(
kernel void pick(global const double* from, long from_at, long from_pitch, long stride,
                 global float* to, long to_at, global double* numbers, long numbers_at, long4 box,
                 global long* work, long work_at) {
  for (long row = 0, i = 0; row < box.z - box.x; ++row) {
    for (long col = 0; col < box.w - box.y; ++col, ++i) {
      work[work_at + i] = from[from_at + stride * (row * from_pitch + col)];
      work[0] += to[to_at + i] = work[work_at + i];
      numbers[numbers_at + 2 * i] = numbers[numbers_at + 2 * i + 1] = 1000 * (box.x + row) + box.y + col;
    }
  }
  ++work[1];
})";

// Cell (row, col) of `to` is cell (stride * row, stride * col) of `from`, moved by `step`.
TileMap picking(ChunkManager& manager, const Grid& from, const Grid& to, std::int64_t stride = 1,
                Shape step = {}) {
  const auto needs = [=](const Box& tile) {
    return Box{stride * tile.top, stride * tile.left, stride * tile.bottom, stride * tile.right}
        .moved(step);
  };
  const auto compile = [stride](Context& context) {
    const std::shared_ptr kernel = context.make_kernel(source, "", "pick");
    return [kernel, stride](cl_command_queue queue, const MapLaunch& launch) {
      const Box& box = launch.writes[0].box;
      cl::Arguments arguments(kernel.get());
      arguments.add(launch.reads[0].buffer).add(launch.reads[0].offset);
      arguments.add(launch.reads[0].box.cols()).add(stride);
      for (const MappedCells& cells : launch.writes) arguments.add(cells.buffer).add(cells.offset);
      arguments.add(cl_long4{{box.top, box.left, box.bottom, box.right}});
      arguments.add(launch.work).add(launch.work_offset / 8);
      cl::launch(queue, kernel.get(), {1, 1}, {1, 1});
    };
  };
  const Grid numbers =
      manager.create_tiled({to.shape().rows, 2 * to.shape().cols}, ElementType::float64,
                           {to.tile().rows, 2 * to.tile().cols});
  return {.reads = {{.grid = from, .needs = needs, .type = ElementType::float64}},
          .writes = {{to}, {numbers}},
          .compile = compile,
          .work_bytes = 8 * to.tile().cells(),
          .word_count = 2};
}

std::int64_t least_budget(const std::function<void(std::int64_t)>& run) try {
  run(1);
  return 0;
} catch (const BudgetError& refusal) {
  return refusal.smallest_budget();
}

std::string picking_trial() {
  const Array start = Array::whole({between(1, 40), between(1, 40)}, 1, 0, 99);
  const auto type =
      one_of<ElementType>({ElementType::float64, ElementType::float32, ElementType::uint8});
  const Shape tile{between(3, 12), between(3, 12)};
  const Shape shape{between(1, 30), between(1, 30)};
  const Shape own_tile = once_in(3) ? tile : Shape{between(3, 12), between(3, 12)};
  const std::int64_t stride = between(1, 3);
  const Shape step = once_in(3) ? Shape{} : Shape{between(-20, 20), between(-20, 20)};
  const Shape period = once_in(2) ? start.shape : Shape{between(1, 40), between(1, 40)};
  const Wraps wraps{once_in(2), once_in(2)};
  const bool is_consumed = once_in(2);
  const bool is_kept = !once_in(3);
  const bool has_source = once_in(2);
  const ManagerOptions options =
      on_test_device({.host_memory = one_of<std::int64_t>({40'000, 1'000'000}),
                      .tile = tile,
                      .transfer = one_of<Transfer>({Transfer::automatic, Transfer::pinned})},
                     static_cast<std::size_t>(between(1, 3)));

  Array expected = Array::filled(shape, -7);
  Array numbers = Array::filled({shape.rows, 2 * shape.cols}, 0);
  for (std::int64_t row = 0; row < shape.rows; ++row) {
    for (std::int64_t col = 0; col < shape.cols; ++col) {
      Shape at{stride * row + step.rows, stride * col + step.cols};
      if (wraps.rows) at.rows = (at.rows + 20 * period.rows) % period.rows;
      if (wraps.cols) at.cols = (at.cols + 20 * period.cols) % period.cols;
      if (!Box::of({1, 1}).moved(at).clipped(Box::of(period)).clipped(Box::of(start.shape)).empty())
        expected.at(row, col) = start.at(at.rows, at.cols);
      numbers.at(row, 2 * col) = numbers.at(row, 2 * col + 1) =
          static_cast<double>(1000 * row + col);
    }
  }

  std::string fault;
  const auto run = [&](std::int64_t budget) {
    ManagerOptions limited = options;
    limited.device_memory = budget;
    ChunkManager manager(limited);
    const Grid from = manager.create(start.shape, type);
    from.copy_from(has_source ? manager.attach(source_of(start)) : written_grid(manager, start));
    const Grid to = manager.create_tiled(shape, ElementType::float32, own_tile);
    TileMap map = picking(manager, from, to, stride, step);
    Array streamed;
    map.reads[0].wraps = wraps;
    map.reads[0].outside = -7;
    map.reads[0].shape = period;
    map.reads[0].is_consumed = is_consumed;
    map.writes[0] = {to, {sink_into(streamed)}, is_kept};
    const std::vector<std::uint64_t> totals = map_tiles(map).get();
    const Statistics statistics = manager.statistics().get();
    std::uint64_t launches = 0;
    for (const DeviceStatistics& device : statistics.devices) {
      launches += static_cast<std::uint64_t>(device.launches);
      if (device.peak_bytes > budget) fault = "a device's budget did not hold";
    }
    if (statistics.host_peak_bytes > options.host_memory) fault = "the host's budget did not hold";
    const double sum = std::reduce(expected.cells.begin(), expected.cells.end());
    if (totals != std::vector{static_cast<std::uint64_t>(std::llround(sum)), launches})
      fault = "the totals are wrong";
    const Grid as_reals = manager.create(start.shape);
    as_reals.copy_from(from);
    fault += difference(streamed, expected) + difference(read_all(map.writes[1].grid), numbers) +
             difference(read_all(to), is_kept ? expected : Array::filled(shape, 0)) +
             difference(read_all(as_reals), is_consumed ? Array::filled(start.shape, 0) : start);
  };
  run(least_budget(run) * one_of<std::int64_t>({1, 2, 100}));
  return fault;
}

}  // namespace

TEST_CASE("a map's kernel gets the boxes that it needs, under any tiles, budgets and devices",
          "[map]") {
  CHECK(first_fault(100, picking_trial) == "");
}

TEST_CASE("a map moves each tile once, and none that stays on the device", "[map]") {
  const Array start = Array::whole({640, 32}, 1, 0, 99);
  const bool fits = GENERATE(true, false);
  ChunkManager manager(on_test_device({.device_memory = fits ? 4 * mebibyte : 64 * kibibyte,
                                       .tile = Shape{16, 32},
                                       .transfer = Transfer::pinned}));
  const Grid grid = written_grid(manager, start);
  const std::int64_t bytes = 4 * start.shape.cells();
  const auto moved_by_a_map = [&] {
    const DeviceStatistics before = manager.statistics().get().devices.front();
    TileMap map = picking(manager, grid, grid, 1, {3, 0});
    map.reads[0].is_consumed = true;
    map.writes[1].is_kept = false;
    map_tiles(map).get();
    const DeviceStatistics after = manager.statistics().get().devices.front();
    CHECK(after.launches - before.launches == 40);
    return std::pair(after.bytes_up - before.bytes_up, after.bytes_down - before.bytes_down);
  };
  const auto [up, down] = moved_by_a_map();
  CHECK(up == bytes);
  CHECK(down < (fits ? 1 : bytes));
  const auto [up_again, down_again] = moved_by_a_map();
  CHECK((up_again > 0) == !fits);
  CHECK(std::max(up_again, down_again) <= (fits ? 0 : bytes));
  CHECK(read_all(grid).at(100, 5) == start.at(106, 5));
}

TEST_CASE("a map that fails or is stopped leaves its outputs as they were", "[map]") {
  ChunkManager manager(on_test_device({.device_memory = 16 * kibibyte, .tile = Shape{8, 8}}));
  const Array start = Array::whole({64, 64}, 1, 0, 99);
  const Grid grid = written_grid(manager, start);
  TileMap map = picking(manager, grid, grid, 1, {1, 1});
  std::stop_source stop;
  std::string cause;
  SECTION("by its kernel") {
    cause = "no more";
    map.compile = [compile = map.compile](Context& context) {
      return [kernel = compile(context)](cl_command_queue queue, const MapLaunch& launch) {
        if (launch.writes[0].box.top == 40) throw IoError("no more");
        kernel(queue, launch);
      };
    };
  }
  SECTION("by a source") {
    cause = "a bad sector";
    map.reads[0].grid = manager.attach(std::make_shared<FlakySource>(start));
  }
  SECTION("by a sink") {
    cause = "the disk is full";
    map.writes[0].sinks = {std::make_shared<FillingSink>(20)};
  }
  SECTION("by a request") {
    cause = "stopped on request";
    map.stop = stop.get_token();
    map.on_progress = [&](double share) {
      if (share > 0.5) stop.request_stop();
    };
  }
  const Grid consumed = written_grid(manager, start);
  map.reads.push_back({.grid = consumed, .is_consumed = true});
  CHECK_THROWS_WITH(map_tiles(map).get(), Contains(cause));
  CHECK(difference(read_all(grid), start) == "");
  CHECK(difference(read_all(consumed), Array::filled(start.shape, 0)) == "");
}

TEST_CASE("a map that cannot be made is refused", "[map]") {
  ChunkManager manager(on_test_device({.tile = Shape{8, 8}}));
  const Grid grid = manager.create({16, 16});
  const Grid other = manager.create_tiled({16, 16}, ElementType::float64, {4, 8});
  const auto refusal = [&](const std::function<void(TileMap&)>& change) {
    TileMap map = picking(manager, grid, grid);
    change(map);
    return message_of([&] { map_tiles(map).get(); });
  };
  CHECK_THAT(refusal([](TileMap& map) { map.writes.clear(); }), Contains("needs an output"));
  CHECK_THAT(refusal([&](TileMap& map) { map.writes[1] = {grid}; }), Contains("one grid twice"));
  CHECK_THAT(refusal([&](TileMap& map) { map.writes[1] = {other}; }),
             Contains("2x2 and another 4x2"));
  CHECK_THAT(
      refusal([&](TileMap& map) { map.reads[0] = {.grid = other, .type = ElementType::float32}; }),
      Contains("cannot read cells of float64 as float32"));
  CHECK_THAT(refusal([](TileMap& map) { map.reads[0].needs = [](const Box&) { return Box(); }; }),
             Contains("none or too many"));
  CHECK_THAT(message_of([&] { grid.copy_from(other); }), Contains("tiles of 8x8, but one has 4x8"));
  for (const std::string& message : on_ranks(2, [](const std::shared_ptr<Ranks>& ranks) {
         ChunkManager shared(on_test_device({.ranks = ranks}));
         const Grid spread = shared.create({8, 8});
         map_tiles(picking(shared, spread, spread));
       }))
    CHECK_THAT(message, Contains("several ranks"));
}

}  // namespace chunkrun::test::paging_map
