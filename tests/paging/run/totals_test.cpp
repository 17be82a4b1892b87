#include <cmath>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::paging_totals {
namespace {

constexpr Shape shape{96, 128};
constexpr Shape tile{16, 32};
constexpr std::int64_t grid_bytes = shape.cells() * 4;

// It has far too little memory for the grid, and counts what crosses its link.
ManagerOptions paging() {
  return on_test_device({.device_memory = 40'000, .tile = tile, .transfer = Transfer::staged});
}

Outcome checked_run(const ManagerOptions& manager, const std::string& text, std::int64_t steps,
                    const StencilOptions& options = {}) {
  const Arrays inputs{{"u", Array::random(shape, 1)}};
  Outcome outcome = run_on_device(manager, Stencil(text), inputs, {.steps = steps}, options);
  CHECK(difference(outcome.fields, interpret(Stencil(text), inputs, steps)) == "");
  return outcome;
}

}  // namespace

TEST_CASE("totals cost no epoch where the grid fits, and a sweep where it does not",
          "[totals][slow]") {
  const std::string text = "u = u + 0.1 / grid_max(abs(u)) * (u[0,1] - u)";
  const RunSummary resident = checked_run(on_test_device({.tile = tile}), text, 20).summary;
  CHECK(resident.plan.epoch == 20);
  CHECK(resident.forecast.tally_sweeps == 0);

  const Outcome paged = checked_run(paging(), text, 20);
  CHECK(paged.summary.plan.epoch == 1);
  CHECK(paged.summary.forecast.tally_sweeps == 1);
  // Each step tallies for the next, so only the first has a sweep before it. Margins take whole
  // tiles.
  CHECK(paged.device.bytes_down <= 21 * grid_bytes);
  CHECK(paged.device.bytes_up < 30 * grid_bytes);
}

TEST_CASE("a total before a repeat lets a visit take all its turns", "[totals][slow]") {
  const Outcome outcome = checked_run(
      paging(), "let dt = 0.1 / grid_max(abs(u)); repeat 10 { u = u + dt * (u[0,1] - u) }", 2);
  CHECK(outcome.summary.forecast.epochs == 2);
  CHECK(outcome.device.bytes_down <= 3 * grid_bytes);
}

TEST_CASE("a long repeat on a grid that wraps takes a narrow margin, and leaves no turn behind",
          "[totals][slow]") {
  const std::string text =
      "boundary wrap; boundary v/reflect; repeat 2 { u = u / grid_max(u); repeat 40 { "
      "u = u[3,-2]; v = 0.5 * v[-1,1] + u } }; repeat 1 { u = u + random() }";
  const Plan plan = checked_run(on_test_device({.tile = tile}), text, 2).summary.plan;
  CHECK(plan.window == Box::of(shape).grown(Shape{32, 32} * plan.epoch).shape());
  // Where tiles span one axis, that one needs no window to hold the whole grid.
  const Plan shared =
      checked_run(on_test_device({.tile = Shape{16, 128}}, 2), text, 2).summary.plan;
  CHECK(shared.window_count == 2);
  CHECK(shared.window.cols == shape.cols + 2 * 32);
}

TEST_CASE("a record of a let is of the fields after the step, unless a field keeps its value",
          "[totals][slow]") {
  const Stencil stencil(
      "let top = grid_max(u); u = u + top; kept = top; record next = top; record used = "
      "grid_max(kept)");
  std::map<std::string, std::vector<double>> series;
  StencilOptions options;
  for (const char* name : {"next", "used"})
    options.records.push_back({name, [&series, name](std::int64_t /*step*/, double value) {
                                 series[name].push_back(value);
                               }});
  run_on_device(on_test_device(), stencil, {{"u", Array::filled({2, 2}, 1)}}, {.steps = 3},
                options);
  CHECK(series["next"] == std::vector<double>{2, 4, 8});
  CHECK(series["used"] == std::vector<double>{1, 2, 4});
}

TEST_CASE("records that read neighbours are right, in a CPU's kernels and in a GPU's",
          "[totals][slow]") {
  // A CPU can run either, but a GPU is not given a CPU's.
  DeviceInfo device = test_device();
  if (GENERATE(false, true)) device.kind = DeviceKind::gpu;
  const Stencil stencil(
      "boundary wrap; boundary v/constant:3; u = u[0,1]; "
      "record r = grid_sum(u * v[1,-1]) + grid_max(u[-1,0] - v)");
  constexpr Shape small{20, 45};
  const Arrays inputs{{"u", Array::whole(small, 1, 0, 9)}, {"v", Array::whole(small, 2, 0, 9)}};
  const Stencil reference(
      "boundary wrap; boundary v/constant:3; u = u[0,1] then "
      "r = grid_sum(u * v[1,-1]) + grid_max(u[-1,0] - v)");
  std::vector<double> expected;
  interpret(reference, inputs, 3, {}, [&](std::int64_t /*steps*/, const Arrays& fields) {
    expected.push_back(fields.at("r").at(0, 0));
    return false;
  });
  std::vector<double> series;
  const Record record{"r", [&](std::int64_t /*steps*/, double value) { series.push_back(value); }};
  run_on_device({.devices = {device}}, stencil, inputs, {.steps = 3, .epoch = 3},
                {.kernel = KernelChoice::general, .records = {record}});
  CHECK(series == expected);
}

TEST_CASE("records end no epoch, and one that is not asked for is not tallied", "[totals][slow]") {
  const std::string text = "u = 0.5 * (u + u[0,1]); record r = step + grid_count(u > 9)";
  CHECK(Stencil(text).step_operator({}).rule->recorder() == nullptr);
  std::vector<double> series;
  const Record record{"r", [&](std::int64_t /*steps*/, double value) { series.push_back(value); }};
  const Outcome recorded =
      checked_run(paging(), text, 14, {.records = {record}, .record_every = 4});
  CHECK(series == std::vector<double>{4, 8, 12});
  CHECK(recorded.summary.plan.epoch > 4);
  CHECK_FALSE(recorded.summary.converged.has_value());
  CHECK_THAT(message_of([&] { Stencil(text).step_operator({.records = {{"rr"}}}); }),
             Contains("Did you mean 'r'?"));
}

TEST_CASE("a sum is rounded once, however far apart its cells' sizes are", "[totals][slow]") {
  const ElementType type = GENERATE(ElementType::float32, ElementType::float64);
  const bool is_single = type == ElementType::float32;
  const double half_gap = is_single ? 0x1p-24 : 0x1p-53;
  const double least = is_single ? 0x1p-149 : 0x1p-1074;
  const double huge = is_single ? 0x1p127 : 0x1p1023;
  const double inf = INFINITY;
  struct Case {
    std::vector<double> cells;
    double sum;
    double mean;
  };
  const std::vector<Case> cases{
      {{1, half_gap}, 1, 0.5},
      {{1, half_gap, least, 0}, 1 + 2 * half_gap, 0.25 + half_gap / 2},
      {{-1, -3 * half_gap}, -1 - 4 * half_gap, -0.5 - 2 * half_gap},
      {{huge, huge, 3 * least, -huge, -huge, 0}, 3 * least, 0},
      {{least, 2 * least}, 3 * least, 2 * least},
      {{huge, huge}, inf, huge},
      {{0x1p90, 0x1p50, 0x1p10, 0x1p-30, -0x1p90, -0x1p50, -0x1p10, 0}, 0x1p-30, 0x1p-33},
      {{-inf, 1}, -inf, -inf},
      {{inf, -inf}, NAN, NAN},
      {{}, 0, NAN}};
  const Stencil stencil("sum = grid_sum(u); mean = grid_mean(u)");
  for (const auto& [cells, sum, mean] : cases) {
    CAPTURE(cells, name_of(type));
    // They lie down a column, so that one lane adds them all.
    Array u = Array::filled({8, 20}, NAN);
    for (std::size_t i = 0; i < cells.size(); ++i)
      u.at(static_cast<std::int64_t>(i), 17) = cells[i];
    const Arrays result =
        run_on_device(on_test_device(), stencil, {{"u", u}}, {}, {.type = type}).fields;
    CHECK(difference(result.at("sum"), Array::filled(u.shape, sum)) == "");
    CHECK(difference(result.at("mean"), Array::filled(u.shape, mean)) == "");
  }
}

}  // namespace chunkrun::test::paging_totals
