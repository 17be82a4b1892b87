
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/trial.hpp"

namespace chunkrun::test::paging_skipping {
namespace {

// The share of the cell updates that the trial really made.
std::optional<double> share_computed(Trial trial) {
  REQUIRE(trial.fault() == "");
  // On a GPU a grid this small is not worth the extra launches, so only its bits count.
  if (test_device().kind != DeviceKind::cpu) return std::nullopt;
  return static_cast<double>(trial.outcome.device.cells_computed) /
         static_cast<double>(trial.inputs.at("u").shape.cells() * trial.outcome.summary.steps);
}

Trial point_in_zeros(const std::string& text) {
  Trial trial{Stencil(text), {{"u", Array::filled({512, 512}, 0)}}};
  trial.inputs.at("u").at(100, 300) = 1;
  trial.manager.tile = Shape{32, 32};
  trial.run.steps = 40;
  trial.is_sparse = true;
  return trial;
}

}  // namespace

TEST_CASE("skewed windows recompute nothing, in either direction", "[skipping]") {
  Trial trial{Stencil::load("heat"), {{"u", Array::random({640, 96}, 1)}}};
  trial.manager = {.device_memory = 160 * kibibyte, .tile = Shape{16, 96}};
  trial.run = {.steps = 60, .epoch = 20};
  REQUIRE(trial.fault() == "");
  CHECK(trial.outcome.summary.plan.window_count > 3);
  CHECK(trial.outcome.device.cells_computed == 640 * 96 * 60);
}

TEST_CASE("tiles that no change can reach are skipped, unless the stencil tells them apart",
          "[skipping][slow]") {
  const std::string spread = Stencil::load("mean5").text();
  CHECK(share_computed(point_in_zeros(spread)).value_or(0) < 0.2);
  Trial dense = point_in_zeros(spread);
  dense.is_sparse = false;
  CHECK(share_computed(dense).value_or(0) < 0.25);
  Trial driven = point_in_zeros(spread);
  driven.options.sources.push_back(
      {"u", 400, 50, [](std::int64_t step) { return step > 20 ? 1.0 : 0.0; }});
  CHECK(share_computed(driven).value_or(0) < 0.4);
  CHECK(share_computed(point_in_zeros("u = u[0,1] + (step == 30)")).value_or(1) >= 1);
  CHECK(share_computed(point_in_zeros("u = u[0,1] + (row == 450 && col == 450)")).value_or(0) <
        0.4);
}

TEST_CASE("a point source in a vast grid of zeros takes a sliver of the work and the memory",
          "[skipping][slow]") {
  constexpr std::int64_t side = 32768;
  ChunkManager manager(on_test_device({.device_memory = 512 * mebibyte}));
  const Grid u = manager.create({side, side});
  const Source source{"u", side / 2, side / 2,
                      [](std::int64_t step) { return step == 0 ? 1e6 : 0.0; }};
  simulate(manager, Stencil::load("mean5"), {{"u", u}}, {.steps = 1000}, {.sources = {source}})
      .get();
  const Statistics statistics = manager.statistics().get();
  CHECK(statistics.devices.front().cells_computed < side * side * 1000 / 100);
  CHECK(statistics.devices.front().bytes_down == 0);
  CHECK(statistics.devices.front().bytes_up < 256 * mebibyte);
  CHECK(statistics.host_peak_bytes < 64 * mebibyte);
  CHECK(summarize(u).get().sum == Approx(1e6).epsilon(1e-3));
}

TEST_CASE("a long run tunes its kernel once, for every later process, and keeps its bits",
          "[skipping][slow]") {
  const Scratch folder;
  const Stencil stencil = Stencil::load("mean5");
  const Arrays inputs{{"u", Array::random({1024, 1024}, 1)}};
  const Arrays plain = run_on_device(ManagerOptions{}, stencil, inputs, {.steps = 20}).fields;
  const ManagerOptions eager{.cache = DiskCache(folder.path()), .seconds_worth_measuring = 1e-12};
  CHECK(difference(run_on_device(eager, stencil, inputs, {.steps = 20}).fields, plain) == "");
  REQUIRE(folder.names().size() == 1);
  const std::string entry = read_file(folder / folder.names().front());
  CHECK(difference(run_on_device(eager, stencil, inputs, {.steps = 20}).fields, plain) == "");
  CHECK(read_file(folder / folder.names().front()) == entry);
}

}  // namespace chunkrun::test::paging_skipping
