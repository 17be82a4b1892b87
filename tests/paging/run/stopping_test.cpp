#include <cmath>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/reference.hpp"
#include "support/variations.hpp"

namespace chunkrun::test::paging_stopping {
namespace {

using Holds = std::function<bool(const Array& now, const Array& before)>;

// The first multiple of `interval` at which `holds` does, and `u` then.
std::pair<std::int64_t, Array> expected_stop(const Stencil& stencil, Array u, std::int64_t interval,
                                             const Holds& holds) {
  for (std::int64_t steps = 1;; ++steps) {
    const Array before = std::exchange(u, interpret(stencil, {{"u", u}}, 1).at("u"));
    if (steps % interval == 0 && holds(u, before)) return {steps, u};
  }
}

double largest_change(const Array& now, const Array& before) {
  float largest = 0;
  for (std::size_t i = 0; i < now.cells.size(); ++i)
    largest = std::max(largest, std::abs(static_cast<float>(now.cells[i] - before.cells[i])));
  return largest;
}

struct NeverTested final : TileOperator, StopTest {
  Footprint footprint() const override { return rule->footprint(); }
  const StopTest* stop_test() const override { return this; }
  std::unique_ptr<WindowKernel> compile(Context& context, Shape grid,
                                        std::int64_t visit) const override {
    return rule->compile(context, grid, visit);
  }

  std::int64_t interval() const override { return 0; }
  std::int64_t word_count() const override { return 1; }
  void merge(std::span<const std::uint64_t> /*part*/,
             std::span<std::uint64_t> /*words*/) const override {}
  bool holds(std::span<const std::uint64_t> /*words*/, Shape /*grid*/,
             std::int64_t /*steps*/) const override {
    return false;
  }

  std::shared_ptr<const TileOperator> rule = Stencil::load("heat").step_operator({}).rule;
};

}  // namespace

TEST_CASE("a stop test of the caller's own with an interval of 0 is refused", "[stopping]") {
  ChunkManager manager(on_test_device());
  const Grid u = manager.create({8, 8});
  CHECK_THAT(message_of([&] { manager.run(std::make_shared<NeverTested>(), {u}).get(); }),
             Contains("interval of 1 to"));
}

TEST_CASE("a second until ends a run with its warning, unless the first holds too",
          "[stopping][slow]") {
  const auto caveat_and_steps = [](const std::string& goal, ElementType type) {
    Stencil stencil("u = u / 2\nuntil max(u) < " + goal +
                    "\nuntil max(u) < epsilon(), \"at the limit\"");
    stencil.check_every(1);
    std::string warnings;
    const RunSummary summary =
        run_on_device(
            on_test_device({.on_warning = [&](const std::string& text) { warnings += text; }}),
            stencil, {{"u", Array::filled({4, 4}, 1)}}, {.steps = 99}, {.type = type})
            .summary;
    CHECK(summary.converged == true);
    CHECK(warnings == summary.caveat);
    return std::pair(Contains("at the limit").match(summary.caveat), summary.steps);
  };
  using Expected = std::pair<bool, std::int64_t>;
  CHECK(caveat_and_steps("0.1", ElementType::float32) == Expected(false, 4));
  CHECK(caveat_and_steps("epsilon()", ElementType::float32) == Expected(false, 24));
  CHECK(caveat_and_steps("0", ElementType::float32) == Expected(true, 24));
  CHECK(caveat_and_steps("0", ElementType::float64) == Expected(true, 53));
}

TEST_CASE("a run stops at the same step, with the same bits, under every schedule",
          "[stopping][slow]") {
  const std::int64_t interval = GENERATE(1, 5);
  Stencil heat = Stencil::load("heat");
  const Array start = Array::random({61, 301}, 1);
  const auto [steps, expected] = expected_stop(
      heat, start, interval,
      [](const Array& now, const Array& before) { return largest_change(now, before) < 0.01; });
  REQUIRE(steps > 10);
  // The count holds only if every cell is taken exactly once.
  heat.stop_when("max_change(u) < 0.01 && count(1) == rows * cols", interval);
  for (const StencilOptions& options : every_kernel()) {
    for (const std::optional<std::int64_t> epoch : {std::optional<std::int64_t>{}, {2}, {13}}) {
      for (const ManagerOptions& manager :
           {on_test_device(), on_test_device({.seconds_worth_overlapping = 0}),
            on_test_device({.device_memory = 64 * kibibyte, .host_memory = 64 * kibibyte}),
            on_test_device({}, 3)}) {
        const Outcome outcome =
            run_on_device(manager, heat, {{"u", start}}, {.steps = 1000, .epoch = epoch}, options);
        CAPTURE(interval, outcome.summary.kernel, outcome.summary.plan.epoch,
                outcome.summary.plan.window_count);
        CHECK(outcome.summary.converged == true);
        CHECK(outcome.summary.steps == steps);
        CHECK(difference(outcome.fields.at("u"), expected) == "");
      }
    }
  }
}

TEST_CASE("every total is exact, and skips NaNs", "[stopping][slow]") {
  // At the third step alone, one cell becomes NaN and the first column gains 1.
  Stencil stencil(
      "param tenth = 0.1; u = step != 2 ? u : row == 5 && col == 5 ? nan : col == 0 ? u + 1 : u; w "
      "= w");
  Arrays inputs{{"u", Array::filled({20, 150}, 0.25)}, {"w", Array::filled({20, 150}, -1)}};
  // In any rounding sum, the large pair would swallow some of the rest.
  inputs.at("w").at(0, 7) = 0x1p100;
  inputs.at("w").at(19, 140) = -0x1p100;
  stencil.stop_when(
      "changed(u) == 21 && max_change(u) == inf && max_change(w) == 0 && count(u) == 2999 && "
      "count(u > 1) == 20 && sum(u) == 769.75 && "
      "min(u) == 0.25 && max(u * row) == 23.75 && sum(w) == -2998 && mean(col) == 74.5 && "
      "min(max(w), tenth) == 0.1 && step == 3",
      1);
  const StencilOptions options = GENERATE(from_range(kernels_and_precisions()));
  const Outcome outcome = run_on_device(on_test_device({.tile = Shape{7, 40}}, 3), stencil, inputs,
                                        {.steps = 6}, options);
  CHECK(outcome.summary.converged == true);
  CHECK(outcome.summary.steps == 3);
}

TEST_CASE("the last step is tested too, and a test that never holds takes every step",
          "[stopping]") {
  Stencil counter("u = u + 1");
  counter.stop_when("min(u) >= 7", 4);
  const auto summary_of = [&](std::int64_t steps) {
    return run_on_device(ManagerOptions{}, counter, {{"u", Array::filled({3, 3}, 0)}},
                         {.steps = steps})
        .summary;
  };
  CHECK(summary_of(100).steps == 8);
  CHECK(summary_of(7).converged == true);
  CHECK(summary_of(6).converged == false);
  CHECK(summary_of(6).steps == 6);
}

TEST_CASE("a stop test makes no pass of its own over the link", "[stopping]") {
  Stencil heat = Stencil::load("heat");
  const auto bytes_up = [&](std::int64_t extra_budget) {
    return run_on_device({.device_memory = 64 * kibibyte + extra_budget,
                          .tile = Shape{16, 16},
                          .transfer = Transfer::pinned},
                         heat, {{"u", Array::random({200, 200}, 1)}}, {.steps = 32, .epoch = 8})
        .device.bytes_up;
  };
  const std::int64_t without = bytes_up(0);
  heat.stop_when("max_change(u) < 0", 2);
  // Five totals of 8 bytes come out of the budget.
  CHECK(bytes_up(40) == without);
}

}  // namespace chunkrun::test::paging_stopping
