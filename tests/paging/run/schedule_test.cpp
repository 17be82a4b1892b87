#include <chunkrun/core/quantities.hpp>
#include <random>

#include "plan/planner.hpp"
#include "support/catch.hpp"
#include "support/reference.hpp"
#include "support/trial.hpp"
#include "support/variations.hpp"

namespace chunkrun::test::paging_schedule {
namespace {

// The budget at which a window has one tile as its core, and the cache holds one tile.
std::int64_t smallest_budget(const Stencil& stencil, Shape shape, Shape tile, const RunOptions& run,
                             const StencilOptions& options) {
  try {
    require_budget({{Tiling(shape, tile), stencil.step_operator(options).rule->footprint(),
                     run.steps, run.epoch}},
                   {});
  } catch (const BudgetError& error) {
    return error.smallest_budget();
  }
  throw std::logic_error("a budget of 0 was accepted");
}

// With the smallest budget, so that every tile is a window of its own.
Arrays run_tile_by_tile(const Stencil& stencil, const Array& u, Shape tile, const RunOptions& run,
                        const std::string& boundary) {
  const StencilOptions options{.boundary = Boundary::parse(boundary)};
  return run_on_device(
             {.device_memory = smallest_budget(stencil, u.shape, tile, run, options), .tile = tile},
             stencil, {{"u", u}}, run, options)
      .fields;
}

}  // namespace

TEST_CASE("a reach wider than the grid folds as often as it must", "[schedules][slow]") {
  const auto [boundary, expected] = GENERATE(table<std::string, std::vector<double>>({
      {"wrap", {18, 18, 18}},
      {"reflect", {20, 18, 16}},
      {"mirror", {17, 18, 19}},
      {"nearest", {16, 18, 20}},
      {"constant", {6, 6, 6}},
      {"fixed", {1, 2, 3}},
  }));
  CAPTURE(boundary);
  CHECK(run_tile_by_tile(Stencil("u = sum(u[0,-4..4])"), {{1, 3}, {1, 2, 3}}, {1, 2}, {}, boundary)
            .at("u")
            .cells == expected);
  CHECK(run_tile_by_tile(Stencil("u = sum(u[-4..4,0])"), {{3, 1}, {1, 2, 3}}, {2, 1}, {}, boundary)
            .at("u")
            .cells == expected);
}

TEST_CASE("launches that are halved over two queues keep their bits, samples and totals",
          "[schedules][slow]") {
  const char* text = GENERATE("u = 0.5 * u[-1,2] + 0.25 * u[1,-2]",
                              "u = max(u[1,-1], u); then; u = min(u[0,1], u[-1,0])");
  const bool is_paged = GENERATE(false, true);
  CAPTURE(text, is_paged);
  const auto launches_with = [&](double seconds_worth_overlapping) {
    Trial trial{
        .stencil = Stencil(text),
        .inputs = {{"u", Array::random({200, 300}, 1)}},
        .boundaries = {"y=mirror,x=wrap"},
        .options = {.kernel = KernelChoice::fused_gpu, .most_fused_steps = 3},
        .manager = {.seconds_worth_overlapping = seconds_worth_overlapping, .tile = Shape{20, 300}},
        .run = {.steps = 40, .epoch = 20},
        .settled_at = 0,
        .check_every = 7};
    if (is_paged) trial.budget_over_least = 2;
    // The seam crosses both.
    trial.options.sources = {
        {"u", 90, 150, [](std::int64_t step) { return static_cast<double>(step); }}};
    trial.options.receivers = {{"u", {90, 1, 1}, {125, 50, 1}}};
    CHECK(trial.fault() == "");
    CHECK((trial.outcome.summary.plan.window_count > 1) == is_paged);
    return trial.outcome.device.launches;
  };
  CHECK(launches_with(0) > 3 * launches_with(1e9) / 2);
}

TEST_CASE("radius 2 on 4x4 tiles equals one tile", "[schedules][slow]") {
  const Stencil box("u = mean(u[-2..2,-2..2])");
  const Array u = Array::random({9, 9}, 1);
  const Arrays whole = run_on_device({.tile = Shape{9, 9}}, box, {{"u", u}}, {.steps = 3}).fields;
  CHECK(difference(run_tile_by_tile(box, u, {4, 4}, {.steps = 3}, "nearest"), whole) == "");
  CHECK(difference(whole, interpret(box, {{"u", u}}, 3)) == "");
}

TEST_CASE("wrap goes round the grid, and not round the tile", "[schedules]") {
  const Array u{{1, 9}, {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  CHECK(
      run_tile_by_tile(Stencil("u = u[0,-1] + u + u[0,1]"), u, {1, 5}, {}, "wrap").at("u").cells ==
      std::vector<double>{12, 6, 9, 12, 15, 18, 21, 24, 18});
}

TEST_CASE("epochs of 1, 3 and 7 give the same bits", "[schedules][slow]") {
  const std::string boundary =
      GENERATE("nearest", "wrap", "reflect", "mirror", "constant:0.5", "fixed");
  const std::int64_t hot = GENERATE(0, 7);
  Array u = Array::filled({16, 16}, 0);
  u.at(hot, hot) = 100;
  const Stencil heat = Stencil::load("heat");
  const Arrays expected = interpret(heat, {{"u", u}}, 7, {.boundary = Boundary::parse(boundary)});
  for (const std::int64_t epoch : {1, 3, 7}) {
    CAPTURE(boundary, hot, epoch);
    CHECK(difference(run_tile_by_tile(heat, u, {8, 8}, {.steps = 7, .epoch = epoch}, boundary),
                     expected) == "");
  }
}

TEST_CASE("the step that heat refuses does blow up", "[schedules][slow]") {
  const Stencil unchecked(
      "init u = 1 - 2 * ((row + col) % 2); u = u + alpha * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - "
      "4*u)");
  const Outcome outcome =
      run_on_device(ManagerOptions{}, unchecked, {{"alpha", Array::filled({8, 8}, 0.3F)}},
                    {.steps = 20}, {.boundary = Boundary::parse("wrap")});
  CHECK(outcome.fields.at("u").at(0, 0) == Approx(836.7).margin(0.05));
}

TEST_CASE("any tile, epoch, budget and link gives the interpreter's bits", "[schedules]") {
  const std::string boundary = GENERATE(from_range(mixed_boundaries()));
  const Stencil stencil = lopsided_stencil();
  const std::vector<Transfer> transfers = available_transfers();
  const std::vector<StencilOptions> kernels = every_kernel();
  std::mt19937 engine(static_cast<unsigned>(boundary.size()));
  const auto between = [&](std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(engine);
  };
  std::size_t trial = 0;
  for (const Shape shape : {Shape{1, 1},
                            {1, 37},
                            {41, 1},
                            {2, 2},
                            {3, 3},
                            {2, 19},
                            {5, 3},
                            {13, 17},
                            {31, 61},
                            {67, 131}}) {
    StencilOptions options = kernels[++trial % kernels.size()];
    options.boundary = Boundary::parse(boundary);
    const Arrays inputs{{"u", Array::random(shape, 1)}};
    const RunOptions run{.steps = between(2, 20),
                         .epoch = between(0, 3) > 0 ? std::optional(between(1, 9)) : std::nullopt};
    const Shape tile{between(1 + shape.rows / 8, shape.rows + 1),
                     between(1 + shape.cols / 8, shape.cols + 1)};
    const Transfer transfer =
        transfers[static_cast<std::size_t>(between(0, std::ssize(transfers) - 1))];
    // The staging ring comes out of the budget too.
    const std::int64_t least = smallest_budget(stencil, shape, tile, run, options);
    const std::int64_t budget =
        (transfer == Transfer::staged ? least * 9 / 8 + 256 : least) * between(2, 6) / 2;
    CAPTURE(boundary, format_shape(shape), format_shape(tile), run.steps, run.epoch.value_or(0),
            budget, name_of(transfer));
    const Outcome outcome =
        run_on_device({.device_memory = budget, .tile = tile, .transfer = transfer}, stencil,
                      inputs, run, options);
    CHECK(difference(outcome.fields, interpret(stencil, inputs, run.steps, options)) == "");
    CHECK(outcome.device.peak_bytes <= budget);
  }
}

TEST_CASE("a reach wider than a tile and than the grid holds over many steps",
          "[schedules][slow]") {
  const Stencil stencil("u = 0.5 * u[-23,4] - 0.25 * u[7,-40] + u[0,31]");
  const std::string boundary =
      GENERATE("wrap", "top=reflect,bottom=mirror,left=mirror,right=reflect", "y=constant:2");
  const Array u = Array::random(GENERATE(Shape{1, 1}, Shape{7, 11}, Shape{53, 97}), 1);
  CAPTURE(boundary, format_shape(u.shape));
  CHECK(difference(run_tile_by_tile(stencil, u, {5, 7}, {.steps = 5, .epoch = 2}, boundary),
                   interpret(stencil, {{"u", u}}, 5, {.boundary = Boundary::parse(boundary)})) ==
        "");
}

TEST_CASE("tiles of one cell work", "[schedules]") {
  const Stencil heat = Stencil::load("heat");
  const Array u = Array::random({7, 11}, 1);
  CHECK(difference(run_tile_by_tile(heat, u, {1, 1}, {.steps = 5, .epoch = 3}, "nearest"),
                   interpret(heat, {{"u", u}}, 5)) == "");
}

}  // namespace chunkrun::test::paging_schedule
