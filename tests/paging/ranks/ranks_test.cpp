#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/paging/run_observer.hpp>
#include <numeric>

#include "plan/planner.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/reference.hpp"
#include "support/thread_ranks.hpp"
#include "support/trial.hpp"

// Catch2's checks are for one thread only, so ranks leave their findings for it to look at.
namespace chunkrun::test::paging_ranks {
namespace {

using Messages = std::vector<std::string>;
using SharedRanks = std::shared_ptr<Ranks>;

constexpr const char* blur = "u = 0.5 * u + 0.125 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1])";

ManagerOptions on_rank(const SharedRanks& ranks, ManagerOptions options = {}) {
  options.tile = options.tile.value_or(Shape{8, 16});
  options.ranks = ranks;
  return on_test_device(std::move(options));
}

Array blurred(const Array& start, std::int64_t steps) {
  return interpret(Stencil(blur), {{"u", start}}, steps).at("u");
}

// Unlike a sink, a read gives the cells to every rank.
Array cells_of(const Grid& grid) {
  std::vector<float> cells(static_cast<std::size_t>(grid.shape().cells()));
  grid.read(Box::of(grid.shape()), cells.data()).get();
  return {grid.shape(), {cells.begin(), cells.end()}};
}

class BrokenSource final : public TileSource {
 public:
  explicit BrokenSource(std::int64_t bad_row) : bad_row_(bad_row) {}

  Shape shape() const override { return {96, 32}; }
  ElementType type() const override { return ElementType::float32; }
  void read(const Box& region, void* cells) override {
    if (region.top <= bad_row_ && bad_row_ < region.bottom) throw IoError("a bad sector");
    std::fill_n(static_cast<float*>(cells), region.cells(), 1.0F);
  }

 private:
  std::int64_t bad_row_;
};

class FullSink final : public TileSink {
 public:
  Shape begin(Shape /*grid*/, ElementType /*type*/, Shape tile) override { return tile; }
  void write(const Box& /*block*/, const void* /*cells*/) override { throw IoError("a full disk"); }
};

// Saves the grid every ten steps, and ends the run when the ranks have been asked to stop.
class Saver final : public RunObserver {
 public:
  explicit Saver(std::stop_token stop) : stop_(std::move(stop)) {}

  std::int64_t at_barrier(RunView& view) override {
    if (view.steps_done() % 10 == 0) view.hold(0)->write_to(sink_into(saved[view.steps_done()]));
    return stop_.stop_requested() ? 0 : 10 - view.steps_done() % 10;
  }

  std::map<std::int64_t, Array> saved;

 private:
  std::stop_token stop_;
};

}  // namespace

TEST_CASE("ranks' bands cover the tile rows once, and halos reach as far as the margin",
          "[ranks]") {
  const Tiling tiling({100, 40}, {10, 16});
  for (const int count : {1, 3, 10, 13}) {
    std::int64_t next = 0;
    for (int rank = 0; rank < count; ++rank) {
      const Box band = band_of_rank(tiling, rank, count);
      CHECK(std::exchange(next, band.bottom) == band.top);
      CHECK(band.rows() <= ceil_div(10, count));
      for (std::int64_t row = band.top; row < band.bottom; ++row)
        CHECK(rank_of_row(tiling, row, count) == rank);
    }
    CHECK(next == 10);
  }
  using Rows = std::vector<std::int64_t>;
  Workload work{.tiling = tiling, .footprint = {.reach = {2, 0}}};
  CHECK(halo_rows(work, {0, 0, 3, 3}, 5) == Rows{3});
  CHECK(halo_rows(work, {4, 0, 6, 3}, 6) == Rows{2, 3, 6, 7});
  work.footprint.wraps_rows = true;
  CHECK(halo_rows(work, {0, 0, 3, 3}, 5) == Rows{3, 9});
  CHECK(halo_rows(work, {0, 0, 7, 3}, 1000) == Rows{7, 8, 9});
}

TEST_CASE("traffic between ranks grows with a band's edge, and not its area", "[ranks][slow]") {
  const auto halo_bytes = [](Shape shape) {
    Trial trial{Stencil(blur), {{"u", Array::random(shape, 1)}}};
    trial.manager.tile = {8, 16};
    trial.ranks = 3;
    trial.run = {.steps = 20, .epoch = 4};
    CHECK(trial.fault() == "");
    return trial.outcome.statistics.halo_bytes;
  };
  // After four of the five epochs, a row of tiles crosses each of two seams both ways.
  constexpr std::int64_t expected = 4 * 2 * 2 * (8 * 64 * 4);
  CHECK(halo_bytes({48, 64}) == expected);
  CHECK(halo_bytes({480, 64}) == expected);
  CHECK(halo_bytes({48, 128}) == 2 * expected);
}

TEST_CASE("ranks with unlike budgets agree on the tile and the epoch", "[ranks][slow]") {
  const Array start = Array::random({300, 200}, 2);
  std::vector<Outcome> outcomes(3);
  CHECK(on_ranks(3, [&](const SharedRanks& ranks) {
          const std::int64_t budget = ranks->rank() == 1 ? 48 * kibibyte : 64 * mebibyte;
          outcomes[static_cast<std::size_t>(ranks->rank())] =
              run_on_device(on_test_device({.device_memory = budget, .ranks = ranks}),
                            Stencil(blur), {{"u", start}}, {.steps = 90});
        }) == Messages(3));
  CHECK(difference(outcomes[0].fields.at("u"), blurred(start, 90)) == "");
  for (const Outcome& outcome : outcomes) {
    CHECK(outcome.summary.plan.epoch == outcomes[1].summary.plan.epoch);
    REQUIRE(outcome.statistics.devices.size() == 3);
    CHECK(outcome.statistics.devices[1].rank == 1);
    CHECK(outcome.statistics.devices[1].peak_bytes <= 48 * kibibyte);
    CHECK(outcome.statistics.host_budget_bytes == default_host_budget() / 3 * 3);
  }
}

TEST_CASE("writes, updates and reductions on several ranks are those on one", "[ranks]") {
  const auto calculate = [](const SharedRanks& ranks) {
    ChunkManager manager(on_rank(ranks));
    const Grid u = manager.attach(source_of(Array::random({50, 40}, 3)));
    const Grid w = manager.create(u.shape());
    std::vector<float> ramp(30 * 7);
    std::iota(ramp.begin(), ramp.end(), 0.5F);
    u.write({5, 9, 35, 16}, ramp.data());
    simulate(manager, Stencil(blur), {{"u", u}}, {.steps = 11, .epoch = 3});
    w.copy_from(u);
    w.move_to_host();
    axpy(0.5, u, w);
    w.prefetch();
    simulate(manager, Stencil(blur), {{"u", w}}, {.steps = 9});
    const Summary summary = summarize(w).get();
    Array result = cells_of(w);
    result.cells.insert(result.cells.end(), {summary.sum, summary.min, dot(u, w).get()});
    return result.cells;
  };
  const std::vector<double> alone = calculate(nullptr);
  for (const int count : {3, 9}) {
    std::atomic<int> alike = 0;
    CHECK(on_ranks(count, [&](const SharedRanks& ranks) {
            const std::vector<double> cells = calculate(ranks);
            // The last is a dot product, which agrees only to rounding.
            if (std::equal(alone.begin(), alone.end() - 1, cells.begin()) &&
                std::abs(cells.back() / alone.back() - 1) < 1e-5)
              ++alike;
          }) == Messages(static_cast<std::size_t>(count)));
    CHECK(alike == count);
  }
}

TEST_CASE("rank 0's observer saves every rank's tiles, and any rank can have it stop", "[ranks]") {
  const Array start = Array::random({60, 40}, 4);
  std::shared_ptr<Saver> saver;
  std::vector<RunSummary> summaries(3);
  CHECK(on_ranks(3, [&](const SharedRanks& ranks) {
          ChunkManager manager(on_rank(ranks));
          const Grid u = manager.attach(source_of(start));
          RunOptions run{.steps = 100'000, .epoch = 4};
          RunWatch watch;
          if (ranks->rank() == 0) {
            watch.observer = saver = std::make_shared<Saver>(ranks->stop_source().get_token());
            watch.grids = {u};
          } else if (ranks->rank() == 2) {
            run.on_progress = [&](double share) {
              if (share * 100'000 > 25) ranks->stop_source().request_stop();
            };
          }
          summaries[static_cast<std::size_t>(ranks->rank())] =
              watch.run(manager, Stencil(blur).step_operator({}).rule, {u}, run).get();
        }) == Messages(3));
  for (const RunSummary& summary : summaries) {
    CHECK(summary.was_interrupted);
    CHECK(summary.steps == summaries.front().steps);
  }
  CHECK(std::ssize(saver->saved) == summaries.front().steps / 10 + 1);
  CHECK(saver->saved.size() >= 3);
  for (const auto& [step, array] : saver->saved)
    CHECK(difference(array, blurred(start, step)) == "");
}

TEST_CASE("a failure on one rank fails the call on all, and spares their other grids", "[ranks]") {
  const auto failures = [](std::int64_t bad_row, const std::shared_ptr<TileSink>& sink) {
    return on_ranks(3, [&](const SharedRanks& ranks) {
      ChunkManager manager(on_rank(ranks, {.host_memory = 12 * kibibyte}));
      const Grid other = manager.attach(source_of(Array::random({60, 40}, 6)));
      simulate(manager, Stencil(blur), {{"u", other}}, {.steps = 3}).get();
      const Grid u = manager.attach(std::make_shared<BrokenSource>(bad_row));
      const RunOptions run{.steps = 1'000'000'000,
                           .epoch = 2,
                           .every = 6,
                           .snapshots = {{u, [&](std::int64_t /*index*/) { return sink; }}}};
      const std::string first = message_of<IoError>([&] {
        simulate(manager, Stencil(blur), {{"u", u}}, run).get();
      });
      throw Error(first + difference(cells_of(other), blurred(Array::random({60, 40}, 6), 3)));
    });
  };
  Array unused;
  CHECK(failures(90, sink_into(unused)) ==
        Messages{"rank 2: a bad sector", "rank 2: a bad sector", "a bad sector"});
  CHECK(failures(-1, std::make_shared<FullSink>()) == Messages(3, "a full disk"));
}

TEST_CASE("a run that one rank cancels ends at one step on all, and goes on from there",
          "[ranks]") {
  const Array start = Array::random({60, 40}, 4);
  std::vector<std::optional<std::int64_t>> steps(3);
  CHECK(on_ranks(3, [&](const SharedRanks& ranks) {
          ChunkManager manager(on_rank(ranks));
          const Grid u = manager.attach(source_of(start));
          std::stop_source stop;
          RunOptions run{.steps = 2000, .epoch = 4, .stop = stop.get_token()};
          if (ranks->rank() == 1) run.on_progress = [&](double /*share*/) { stop.request_stop(); };
          auto& step = steps[static_cast<std::size_t>(ranks->rank())];
          try {
            simulate(manager, Stencil(blur), {{"u", u}}, run).get();
          } catch (const Cancelled& cancelled) {
            step = cancelled.step();
          }
          simulate(manager, Stencil(blur), {{"u", u}}, {.steps = 2000, .first_step = step.value()})
              .get();
          throw Error(difference(cells_of(u), blurred(start, 2000)));
        }) == Messages(3));
  CHECK(steps[0] > 0);
  CHECK(steps[0] < 2000);
  CHECK(steps == decltype(steps)(3, steps[0]));
}

TEST_CASE("a call that one rank refuses is refused by all, and changes nothing", "[ranks]") {
  const Array start = Array::random({64, 48}, 5);
  std::vector<Messages> refusals(2);
  std::vector<Array> results(2);
  CHECK(on_ranks(2, [&](const SharedRanks& ranks) {
          const auto rank = static_cast<std::size_t>(ranks->rank());
          ChunkManager manager(
              on_rank(ranks, {.device_memory = rank == 1 ? 16 * kibibyte : mebibyte}));
          const Grid u = manager.attach(source_of(start));
          const auto run = [&](const RunOptions& options) {
            simulate(manager, Stencil(blur), {{"u", u}}, options).get();
          };
          refusals[rank] = {message_of<BudgetError>([&] { run({.steps = 40, .epoch = 40}); }),
                            message_of([&] { run({.steps = 5 + ranks->rank()}); }), message_of([&] {
                              u.lease({0, 0, 4, 4});
                            })};
          run({.steps = 7});
          results[rank] = cells_of(u);
        }) == Messages(2));
  CHECK_THAT(refusals[0][0], Contains("rank 1: the device memory budget is too small"));
  for (const std::size_t rank : {0U, 1U}) {
    CHECK_THAT(refusals[rank][1], Contains("different grids, tiles, operators or steps"));
    CHECK_THAT(refusals[rank][2], Contains("cannot be leased"));
    CHECK(difference(results[rank], blurred(start, 7)) == "");
  }
}

TEST_CASE("a call whose box or value differs between ranks is refused by all", "[ranks]") {
  const Array start = Array::random({64, 48}, 5);
  std::vector<Messages> refusals(2);
  std::vector<Array> results(2);
  CHECK(on_ranks(2, [&](const SharedRanks& ranks) {
          const std::int64_t rank = ranks->rank();
          ChunkManager manager(on_rank(ranks));
          const Grid u = manager.attach(source_of(start));
          const Grid zeros = manager.create(start.shape);
          const Box own{32 * rank, 0, 32 * rank + 32, 48};
          std::vector<float> ones(32 * 48, 1);
          refusals[rank] = {message_of([&] { u.write(own, ones.data()).get(); }),
                            message_of([&] { u.read(own, ones.data()).get(); }), message_of([&] {
                              u.read({0, 0, 1, 48 + rank}, ones.data()).get();
                            }),
                            message_of([&] { u.fill(static_cast<double>(rank)).get(); }),
                            message_of([&] { u.copy_from(rank == 0 ? u : zeros).get(); })};
          results[rank] = cells_of(u);
        }) == Messages(2));
  for (const std::size_t rank : {0U, 1U}) {
    for (const std::string& refusal : refusals[rank])
      CHECK_THAT(refusal, Contains("Every rank must make the same call"));
    CHECK(difference(results[rank], start) == "");
  }
}

TEST_CASE("ranks divide a card's budget only if it is the same card", "[ranks]") {
  const auto budget_with = [](const Messages& cards) {
    std::int64_t budget = 0;
    CHECK(on_ranks(2, [&](const SharedRanks& ranks) {
            DeviceInfo card = test_device();
            card.kind = DeviceKind::gpu;
            card.shares_host_memory = false;
            card.memory_bytes = 100 * mebibyte;
            card.hardware_id = cards.at(ranks->rank());
            ChunkManager manager({.devices = {card}, .transfer = Transfer::pinned, .ranks = ranks});
            const Statistics statistics = manager.statistics().get();
            if (ranks->rank() == 0) budget = statistics.devices.front().budget_bytes;
          }) == Messages(2));
    return budget;
  };
  CHECK(budget_with({"a", "b"}) == 80 * mebibyte);
  CHECK(budget_with({"a", "a"}) == 40 * mebibyte);
}

TEST_CASE("a rank that leaves or skips a call fails the others, and none hangs", "[ranks]") {
  const auto failures = [](const std::function<void(ChunkManager&)>& instead) {
    return on_ranks(3, [&](const SharedRanks& ranks) {
      ChunkManager manager(on_rank(ranks));
      const Grid u = manager.create({64, 16});
      if (ranks->rank() == 1) return instead(manager);
      simulate(manager, Stencil(blur), {{"u", u}}, {.steps = 3}).get();
    });
  };
  const std::string left = "rank 1: it has left, while other ranks had calls to make.";
  CHECK(failures([](ChunkManager& /*manager*/) {}) == Messages{left, "", left});
  CHECK(failures([](ChunkManager& manager) { manager.barrier().get(); }) ==
        Messages(3, "the ranks did not all make the same calls, in the same order."));
}

TEST_CASE("each rank takes the device of its local rank, and an equal share of the rest",
          "[ranks]") {
  const auto shares = [](int rank_count, int device_count) {
    std::vector<DeviceInfo> on_node;
    on_node.reserve(static_cast<std::size_t>(device_count));
    for (int index = 0; index < device_count; ++index) on_node.push_back({.index = index});
    Messages taken(static_cast<std::size_t>(rank_count));
    on_ranks(rank_count, [&](const SharedRanks& ranks) {
      for (const DeviceInfo& device : own_devices(*ranks, on_node))
        taken[static_cast<std::size_t>(ranks->rank())] += std::to_string(device.index);
    });
    return taken;
  };
  CHECK(shares(4, 4) == Messages{"0", "1", "2", "3"});
  CHECK(shares(3, 2) == Messages{"0", "1", "0"});
  CHECK(shares(2, 5) == Messages{"02", "13"});
}

}  // namespace chunkrun::test::paging_ranks
