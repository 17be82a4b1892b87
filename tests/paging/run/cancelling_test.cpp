#include <chunkrun/core/pacing.hpp>
#include <thread>

#include "support/catch.hpp"
#include "support/failing.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::paging_cancelling {
namespace {

constexpr Shape shape{256, 384};
constexpr std::int64_t grid_bytes = shape.cells() * 4;

ManagerOptions resident_or_paged(bool is_paged) {
  return on_test_device(
      {.device_memory = is_paged ? grid_bytes : 40 * grid_bytes, .tile = Shape{32, 64}});
}

// Asks a run to stop a little after it has started, which is most likely within its first launch.
struct LateStop {
  RunOptions options(RunOptions run) {
    run.stop = source.get_token();
    run.on_start = [this](const Plan& /*plan*/, const std::string& /*kernel*/) {
      thread = std::jthread([this] {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        source.request_stop();
      });
    };
    return run;
  }

  std::stop_source source;
  std::jthread thread;
};

}  // namespace

TEST_CASE("a stop ends a long repeat, and leaves the grids as its step found them", "[stopping]") {
  ChunkManager manager(resident_or_paged(GENERATE(false, true)));
  const bool discards = GENERATE(false, true);
  const Stencil stencil("repeat 1000000 { u = sin(3 * u) + 0.125 }");
  const Array start = Array::random(shape, 1);
  const Grid u = written_grid(manager, start);
  LateStop stop;
  const RunOptions run = stop.options({.steps = 1000, .discards_grids = discards});
  CHECK_THROWS_AS(simulate(manager, stencil, {{"u", u}}, run).get(), Cancelled);
  if (discards) return;
  CHECK(u.step().get() == 0);
  CHECK(difference(read_all(u), start) == "");
}

TEST_CASE("a long epoch that is cut short is rewound, and the run can go on from there",
          "[stopping]") {
  ChunkManager manager(resident_or_paged(GENERATE(false, true)));
  const bool throws = GENERATE(false, true);
  const Stencil stencil("u = u + 1 + 0 * step");
  const Grid u = written_grid(manager, Array::filled(shape, 0));
  constexpr std::int64_t epoch = 10'000'000'000;
  std::stop_source stop;
  // The first epoch is one step long, since it ends on a snapshot.
  RunOptions run{.steps = 2 * epoch,
                 .first_step = epoch - 1,
                 .epoch = epoch,
                 .every = epoch,
                 .stop = stop.get_token()};
  Array snapshot;
  run.snapshots = {{u, [&](std::int64_t /*index*/) { return sink_into(snapshot); }}};
  run.on_progress = [&](double share) {
    if (share < 0.5 + 1e-9) return;
    if (throws) throw IoError("mine");
    stop.request_stop();
  };
  CHECK_THROWS_AS(simulate(manager, stencil, {{"u", u}}, run).get(), Error);
  CHECK(u.step().get() == epoch);
  CHECK(difference(snapshot, Array::filled(shape, 1)) == "");
  simulate(manager, stencil, {{"u", u}}, {.steps = epoch + 5, .first_step = epoch}).get();
  CHECK(difference(read_all(u), Array::filled(shape, 6)) == "");
}

TEST_CASE("launches that are cut into pieces for a stop's sake give the same bits",
          "[stopping][slow]") {
  // A device that seems this slow has its launches cut finely.
  DeviceInfo device = test_device();
  device.compute_units = device.clock_mhz = 1;
  ChunkManager manager({.devices = {device}});
  const auto [text, sides, steps] = GENERATE(table<std::string, Shape, std::int64_t>(
      {{"u = 0.2 * (u + u[1,0] + u[-1,0] + u[0,1] + u[0,-1])", {700, 1100}, 16},
       {"u = median(u[box(5)]) + u[1,0] / grid_max(u)", {290, 600}, 1}}));
  const Stencil stencil(text + "; record sum = grid_sum(u)");
  const std::stop_source never;
  const auto result_with = [&, sides = sides, steps = steps](std::stop_token stop) {
    std::vector<double> sums;
    const Record record{"sum", [&](std::int64_t /*step*/, double sum) { sums.push_back(sum); }};
    Outcome outcome = run_on_device(manager, stencil, {{"u", Array::random(sides, 1)}},
                                    {.steps = steps, .stop = std::move(stop)},
                                    {.records = {record}, .record_every = steps});
    outcome.fields["sum"] = {{1, 1}, sums};
    return outcome.fields;
  };
  CHECK(difference(result_with(never.get_token()), result_with({})) == "");
}

TEST_CASE("a pacer's pieces cover their cells once, and end at a stop", "[stopping]") {
  const ManagerOptions options = on_test_device();
  const cl::Queue queue = options.contexts.front()->make_queue();
  Pacer pacer(options.contexts.front()->device());
  std::stop_source stop;
  pacer.obey(stop.get_token());
  const Box cells{-3, 5, 40, 70};
  Array visits = Array::filled(cells.shape(), 0);
  int pieces = 0;
  const auto visit = [&](const Box& piece) {
    ++pieces;
    for (std::int64_t row = piece.top; row < piece.bottom; ++row) {
      for (std::int64_t col = piece.left; col < piece.right; ++col)
        ++visits.at(row - cells.top, col - cells.left);
    }
  };
  pacer.in_pieces(queue.get(), cells, {8, 16}, 1, visit);
  CHECK(pieces == 6 * 5);
  stop.request_stop();
  CHECK_THROWS_AS(pacer.in_pieces(queue.get(), cells, {8, 16}, 1, visit), Cancelled);
  CHECK(difference(visits, Array::filled(cells.shape(), 1)) == "");
}

}  // namespace chunkrun::test::paging_cancelling
