#include <future>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/failing.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::paging_recovery {
namespace {

constexpr Shape shape{96, 128};
constexpr std::int64_t grid_bytes = shape.cells() * 4;

// A manager with a grid to work on, and one that no failure should touch.
struct Setting {
  explicit Setting(std::int64_t budget = grid_bytes, Transfer transfer = Transfer::automatic)
      : manager(on_test_device({.device_memory = budget,
                                .host_memory = 2 * grid_bytes,
                                .tile = Shape{16, 32},
                                .transfer = transfer})) {
    simulate(manager, heat, {{"u", bystander}}, {.steps = 1}).get();
  }

  void run(const RunOptions& options) { simulate(manager, heat, {{"u", u}}, options).get(); }
  std::string error_at(const Grid& grid, std::int64_t step) const {
    return difference(read_all(grid), interpret(heat, {{"u", start}}, step).at("u"));
  }

  Stencil heat = Stencil::load("heat");
  Array start = Array::random(shape, 1);
  ChunkManager manager;
  Grid u = written_grid(manager, start);
  Grid bystander = written_grid(manager, start);
};

template <class Expected, class Work>
std::optional<std::int64_t> step_of_failure(Work work) {
  try {
    work();
  } catch (const Expected& error) {
    return error.step();
  }
  FAIL("nothing was thrown");
  return std::nullopt;
}

}  // namespace

TEST_CASE("a time loop survives failed saves and cancellations, with an unbroken run's bits",
          "[store][threads]") {
  Setting setting(GENERATE(1, 8) * grid_bytes, GENERATE(from_range(available_transfers())));
  std::int64_t step = 0;
  while (step < 120) {
    std::stop_source stop;
    const RunOptions run{.steps = step + 400,
                         .first_step = step,
                         .epoch = 4,
                         .on_progress = [&](double /*share*/) { stop.request_stop(); },
                         .stop = stop.get_token()};
    const std::optional<std::int64_t> reached =
        step_of_failure<Cancelled>([&] { setting.run(run); });
    REQUIRE(reached > step);
    REQUIRE(reached < run.steps);
    step = *reached;
    CHECK_THROWS_AS(setting.u.write_to(std::make_shared<FillingSink>()).get(), IoError);
    CHECK_THROWS_AS(summarize(setting.u, stop.get_token()).get(), Cancelled);
    CHECK(setting.u.step().get() == step);
  }
  setting.run({.steps = step + 5, .first_step = step});
  CHECK(setting.error_at(setting.u, step + 5) == "");
  CHECK(setting.error_at(setting.bystander, 1) == "");
}

TEST_CASE("a run whose callback or snapshot fails stays at a whole epoch", "[store]") {
  Setting setting(GENERATE(1, 8) * grid_bytes);
  RunOptions run{.steps = 100'000, .epoch = 4};
  SECTION("a callback, with an exception of its own type") {
    run.on_progress = [](double /*share*/) { throw std::range_error("mine"); };
    CHECK_THROWS_AS(setting.run(run), std::range_error);
  }
  SECTION("a snapshot") {
    run.every = 8;
    run.snapshots = {
        {setting.u, [](std::int64_t /*index*/) { return std::make_shared<FillingSink>(); }}};
    const std::optional<std::int64_t> reached = step_of_failure<IoError>([&] { setting.run(run); });
    CHECK(reached == setting.u.step().get());
  }
  const std::int64_t step = setting.u.step().get().value();
  CHECK((step > 0 && step < 1000 && step % 4 == 0));
  CHECK(setting.error_at(setting.u, step) == "");
  CHECK(setting.error_at(setting.bystander, 1) == "");
}

TEST_CASE("a run whose source fails can be made again once that is mended", "[store]") {
  Setting setting(grid_bytes, GENERATE(from_range(available_transfers())));
  // Uniform tiles are read by another way.
  const bool is_uniform = GENERATE(false, true);
  if (is_uniform) setting.start = Array::filled(shape, 0.5);
  const auto source = std::make_shared<FlakySource>(setting.start, is_uniform);
  setting.u = setting.manager.attach(source);
  CHECK(step_of_failure<IoError>([&] { setting.run({.steps = 12, .epoch = 4}); }) == 0);
  source->is_broken = false;
  setting.run({.steps = 12});
  CHECK(setting.error_at(setting.u, 12) == "");
}

TEST_CASE("a grid that a failure has lost is refused until its cells are replaced", "[store]") {
  Setting setting;
  const Grid broken = setting.manager.attach(std::make_shared<FlakySource>(setting.start));
  CHECK_FALSE(step_of_failure<IoError>([&] {
    simulate(setting.manager, Stencil("u = u + v"), {{"u", setting.u}, {"v", broken}}, {}).get();
  }));
  CHECK_FALSE(setting.u.step().get());
  const auto names_the_loss = Catch::Matchers::Matches("a grid has lost its cells.*a bad sector");
  const std::vector<float> cells(setting.start.cells.begin(), setting.start.cells.end());
  CHECK_THAT(message_of([&] { read_all(setting.u); }), names_the_loss);
  CHECK_THAT(message_of([&] { setting.run({}); }), names_the_loss);
  CHECK_THAT(message_of([&] { setting.u.lease({0, 0, 1, 1}); }), names_the_loss);
  CHECK_THAT(message_of([&] {
               setting.u.write({0, 0, 1, 1}, cells.data()).get();
             }),
             names_the_loss);
  CHECK_THAT(message_of([&] { setting.bystander.copy_from(setting.u).get(); }), names_the_loss);
  CHECK(setting.error_at(setting.bystander, 1) == "");

  setting.u.write(Box::of(shape), cells).get();
  setting.run({.steps = 3});
  CHECK(setting.error_at(setting.u, 3) == "");
}

TEST_CASE("a buffer of another type or length is refused", "[store]") {
  ChunkManager manager(on_test_device());
  const Grid grid = manager.create({2, 3}, ElementType::float64);
  std::vector<float> floats(12);
  std::vector<double> doubles{1, 2, 3, 4, 5, 6};
  CHECK_THAT(message_of([&] {
               grid.read({0, 0, 2, 3}, floats.data());
             }),
             Contains("float64") && Contains("float32"));
  CHECK_THAT(message_of([&] { grid.write({0, 0, 2, 3}, floats); }), Contains("12 of float32"));
  CHECK_THAT(message_of([&] { grid.write({0, 0, 2, 2}, doubles); }), Contains("has 4 cells"));
  grid.write({0, 0, 2, 3}, doubles).get();
  std::array<double, 2> column{};
  grid.read({0, 1, 2, 2}, column).get();
  CHECK(column == std::array<double, 2>{2, 5});

  const Grid counts = manager.create({1, 2}, ElementType::uint16);
  std::vector<std::uint16_t> right{7, 9};
  std::vector<std::int16_t> wrong{7, 9};
  counts.write({0, 0, 1, 2}, right).get();
  CHECK_THAT(message_of([&] { counts.read({0, 0, 1, 2}, wrong); }), Contains("2 of int16"));
}

TEST_CASE("a wait with a time limit ends while the call goes on", "[store][threads]") {
  Setting setting;
  std::promise<void> gate;
  const std::shared_future<void> opened = gate.get_future();
  const RunOptions run{.on_start = [&](const Plan&, const std::string&) { opened.wait(); }};
  const auto pending = simulate(setting.manager, setting.heat, {{"u", setting.u}}, run);
  CHECK_FALSE(pending.wait_for(std::chrono::milliseconds(5)));
  gate.set_value();
  CHECK(pending.wait_for(std::chrono::hours::max()));
  CHECK(pending.get().steps == 1);
}

}  // namespace chunkrun::test::paging_recovery
