#include <chunkrun/paging/visit.hpp>
#include <cmath>
#include <future>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/failing.hpp"
#include "support/property.hpp"
#include "support/thread_ranks.hpp"

namespace chunkrun::test::paging_visit {
namespace {

// Gives each cell the one that is `step` away, from a float32 grid to grids of float32 and int64.
void shift(Shape step, Shape halo, const VisitedTile& tile) {
  const Box extent = tile.box.grown(halo);
  const Box from = tile.box.moved(step).relative_to(extent);
  const float* const given = tile.reads[0].as<float>().data() + from.offset(extent.cols());
  float* reals = tile.writes[0].as<float>().data();
  std::int64_t* indices = tile.writes[1].as<std::int64_t>().data();
  for (std::int64_t row = 0; row < from.rows(); ++row)
    reals = std::copy_n(given + row * extent.cols(), from.cols(), reals);
  std::fill_n(indices, tile.box.cells(), static_cast<std::int64_t>(tile.index));
  std::ranges::fill(tile.work, std::byte{1});
}

std::string shift_trial() {
  const Shape shape{between(1, 40), between(1, 40)};
  const Shape tile{between(3, 12), between(3, 12)};
  const Shape halo{between(0, 14), between(0, 14)};
  const Shape step{between(-halo.rows, halo.rows), between(-halo.cols, halo.cols)};
  const Wraps wraps{once_in(3), once_in(3)};
  const std::int64_t work = between(0, 500);
  const std::int64_t budget =
      least_visit_budget(4 * Box::of(tile).grown(halo).cells() + 12 * tile.cells() + work) *
      one_of<std::int64_t>({1, 2, 100});
  ChunkManager manager(on_test_device({.host_memory = budget, .tile = tile}));
  const Array start = Array::random(shape, 1);
  const Grid from = once_in(2) ? written_grid(manager, start) : manager.attach(source_of(start));
  const Grid to = once_in(2) ? from : manager.create(shape);
  const Grid indices = manager.create(shape, ElementType::int64);
  const bool is_kept = !once_in(3);
  const Array before = read_all(to);
  Array streamed;
  visit_tiles({.reads = {from},
               .halo = halo,
               .wraps = wraps,
               .writes = {{to, {sink_into(streamed)}, is_kept}, {indices}},
               .work_bytes = work,
               .visitor = std::bind_front(shift, step, halo)})
      .get();

  Array expected = Array::filled(shape, NAN);
  std::vector<std::int64_t> numbers(static_cast<std::size_t>(shape.cells()));
  indices.read(Box::of(shape), numbers).get();
  auto number = numbers.begin();
  for (std::int64_t row = 0; row < shape.rows; ++row) {
    for (std::int64_t col = 0; col < shape.cols; ++col) {
      Shape at{row + step.rows, col + step.cols};
      if (wraps.rows) at.rows = (at.rows + halo.rows * shape.rows) % shape.rows;
      if (wraps.cols) at.cols = (at.cols + halo.cols * shape.cols) % shape.cols;
      const Box cell = Box::of({1, 1}).moved(at).clipped(Box::of(shape));
      if (!cell.empty()) expected.at(row, col) = start.at(cell.top, cell.left);
      if (*number++ != row / tile.rows * ceil_div(shape.cols, tile.cols) + col / tile.cols)
        return "a tile has another's index";
    }
  }
  if (manager.statistics().get().host_peak_bytes > budget) return "the budget did not hold";
  return difference(streamed, expected) + difference(read_all(to), is_kept ? expected : before);
}

void write_ones(const VisitedTile& tile) {
  std::ranges::fill(tile.writes[0].as<float>(), 1);
}

}  // namespace

TEST_CASE("a visit gives each tile its halo's old cells, under any tile and budget", "[paging]") {
  CHECK(first_fault(60, shift_trial) == "");
}

TEST_CASE("a visit of some tiles leaves the others", "[paging]") {
  ChunkManager manager(on_test_device({.tile = Shape{1, 2}}));
  const Grid grid = manager.create({2, 3});
  visit_tiles({.writes = {{grid}}, .tiles = std::vector<std::size_t>{3, 0}, .visitor = write_ones});
  CHECK(read_all(grid).cells == std::vector<double>{1, 1, 0, 0, 0, 1});
}

TEST_CASE("a visit that fails or is stopped leaves its grids as they were", "[paging]") {
  ChunkManager manager(on_test_device({.host_memory = 8 * kibibyte, .tile = Shape{8, 8}}));
  const Array start = Array::random({64, 64}, 1);
  const Grid grid = written_grid(manager, start);
  TileVisit visit{.reads = {grid}, .writes = {{grid}}, .visitor = write_ones};
  std::stop_source stop;
  std::string cause;
  SECTION("in the visitor") {
    visit.visitor = [](const VisitedTile& tile) {
      write_ones(tile);
      if (tile.index == 50) tile.reads[0].as<double>();
    };
    cause = "took cells of float32 for float64";
  }
  SECTION("in a source") {
    visit.reads = {manager.attach(std::make_shared<FlakySource>(start))};
    cause = "a bad sector";
  }
  SECTION("in a sink") {
    visit.writes[0].sinks = {std::make_shared<FillingSink>(40)};
    cause = "the disk is full";
  }
  SECTION("on request") {
    visit.stop = stop.get_token();
    visit.on_progress = [&](double share) { share > 0.5 && stop.request_stop(); };
    cause = "stopped on request";
  }
  CHECK_THAT(message_of<Error>([&] { visit_tiles(visit).get(); }), Contains(cause));
  CHECK(difference(read_all(grid), start) == "");
  CHECK(manager.statistics().get().bytes_spilled > 0);
}

TEST_CASE("visits go on past a sink that is busy, though the cache is full", "[paging]") {
  // Holds up one late tile until the third after it has been visited.
  struct WaitingSink : TileSink {
    Shape begin(Shape /*grid*/, ElementType /*type*/, Shape tile) override { return tile; }
    void write(const Box& block, const void* /*cells*/) override {
      if (block.top == 300 * 64) status = visited.get_future().wait_for(std::chrono::minutes(1));
    }
    std::promise<void> visited;
    std::future_status status = std::future_status::deferred;
  };
  const auto sink = std::make_shared<WaitingSink>();
  const Shape shape{320 * 64, 64};
  ChunkManager manager(on_test_device({.host_memory = 4 * mebibyte, .tile = Shape{64, 64}}));
  visit_tiles({.reads = {manager.attach(source_of(Array::random(shape, 1)))},
               .writes = {{manager.create(shape), {sink}, false}},
               .visitor =
                   [&](const VisitedTile& tile) {
                     write_ones(tile);
                     if (tile.index == 303) sink->visited.set_value();
                   }})
      .get();
  CHECK(sink->status == std::future_status::ready);
}

TEST_CASE("a visit that makes no sense is refused", "[paging]") {
  ChunkManager manager(on_test_device({.host_memory = mebibyte, .tile = Shape{4, 4}}));
  ChunkManager other(on_test_device());
  const Grid grid = manager.create({8, 8});
  const auto refusal = [](TileVisit visit) {
    visit.visitor = write_ones;
    return message_of([&] { visit_tiles(visit).get(); });
  };
  using Tiles = std::vector<std::size_t>;
  CHECK_THAT(refusal({}), Contains("needs a grid"));
  CHECK_THAT(refusal({.reads = {grid}, .halo = {-1, 0}}), Contains("negative"));
  CHECK_THAT(refusal({.reads = {grid, manager.create({8, 9})}}), Contains("must all be 8x8"));
  CHECK_THAT(refusal({.reads = {grid, other.create({8, 8})}}), Contains("another manager"));
  CHECK_THAT(refusal({.reads = {grid}, .read_once = {1}}), Contains("no grid 1 to read once"));
  CHECK_THAT(refusal({.writes = {{grid}, {grid}}}), Contains("twice"));
  CHECK_THAT(refusal({.writes = {{grid}}, .tiles = Tiles{1, 1}}), Contains("distinct"));
  CHECK_THAT(refusal({.writes = {{grid}}, .tiles = Tiles{4}}), Contains("below 4"));
  CHECK_THAT(refusal({.writes = {{grid, {std::make_shared<FillingSink>()}}}, .tiles = Tiles{1}}),
             Contains("every tile"));
  CHECK_THAT(refusal({.writes = {{grid}}, .work_bytes = mebibyte}), Contains("too small"));
  for (const std::string& message : on_ranks(2, [](const std::shared_ptr<Ranks>& ranks) {
         ChunkManager shared(on_test_device({.ranks = ranks}));
         visit_tiles({.writes = {{shared.create({8, 8})}}, .visitor = write_ones});
       }))
    CHECK_THAT(message, Contains("several ranks"));
}

TEST_CASE("a grid that a visit reads once does not stay in host memory", "[paging]") {
  ChunkManager manager(on_test_device({.tile = Shape{8, 8}}));
  const Grid once = manager.attach(source_of(Array::random({32, 32}, 1)));
  const Grid often = manager.attach(source_of(Array::random({32, 32}, 2)));
  for (int turn = 0; turn < 2; ++turn)
    visit_tiles({.reads = {often, once}, .read_once = {1}, .visitor = [](const VisitedTile&) {}});
  CHECK(manager.statistics().get().bytes_read == 3 * 4 * once.shape().cells());
}

}  // namespace chunkrun::test::paging_visit
