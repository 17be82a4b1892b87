#include <chunkrun/kernels/stencil_setup.hpp>
#include <cmath>

#include "codegen/update_source.hpp"
#include "lowering/make_rule.hpp"
#include "support/catch.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::kernels_windows {
namespace {

// All that the kernels of a step with passes are compiled from.
std::set<std::string> sources_of(Stencil stencil, double size) {
  stencil.set("size", size);
  const Rule rule = rule_of_step(Syntax::shared(stencil), Syntax::param_values(stencil), {}, 1);
  std::set<std::string> sources;
  for_each_pass(rule.passes, [&](const Pass& pass, std::int64_t /*times*/) {
    sources.insert(update_source(*pass.part, false));
    for (const PlanePass& plane : pass.planes) {
      const auto* fold = std::get_if<FoldPass>(&plane.work);
      sources.insert(fold != nullptr ? std::to_string(static_cast<int>(fold->kind))
                                     : update_source(*std::get<0>(plane.work), false));
    }
  });
  return sources;
}

}  // namespace

TEST_CASE("a new radius, sigma or count compiles nothing", "[windows]") {
  const Stencil stencil(
      "param size = 1; u = mean(u[box(size)]) + nanstd(u[disk(size)]) + gaussian(u, size / 4)\n"
      "repeat size { u = u[1,0] }");
  CHECK(sources_of(stencil, 5).size() > 3);
  CHECK(sources_of(stencil, 5) == sources_of(stencil, 1000));
}

TEST_CASE("large windows have the same bits under any schedule, and are right to rounding",
          "[windows][slow]") {
  const Stencil stencil(
      "boundary top=odd,bottom=mirror,x=wrap\n"
      "box = mean(u[box(85, 7)]); disk = nanstd((u > 0.9 ? nan : 4096 + u)[disk(9)])");
  const Arrays inputs{{"u", Array::random({60, 45}, 3)}};
  const Arrays whole = run_on_device(on_test_device(), stencil, inputs, {}).fields;
  const Outcome cut = run_on_device(on_test_device({.tile = Shape{7, 10}}, 3), stencil, inputs, {});
  CHECK(cut.summary.plan.window_count >= 3);
  CHECK(difference(cut.fields, whole) == "");
  const Arrays expected = interpret(stencil, inputs, 1);
  for (const auto& [name, tolerance] : {std::pair{"box", 1e-6}, {"disk", 1e-4}}) {
    const auto is_near = [limit = tolerance](double a, double b) {
      return std::abs(a - b) < limit;
    };
    CAPTURE(name);
    CHECK(std::ranges::equal(whole.at(name).cells, expected.at(name).cells, is_near));
  }
}

TEST_CASE("a GPU's kernels for lines give the bits of the listed terms", "[windows][slow]") {
  // Runs of one, two and three passes, with cells left over, on rows longer than a group's.
  const Stencil stencil(
      "sum = sum(u[box(26, 330)]); blur = gaussian(u, 2, 5); spread = std(u[box(5, 26)])\n"
      "gaps = nanstd((u > 0.7 ? nan : u)[box(26, 2)])");
  const Arrays inputs{{"u", Array::random({23, 211}, 4)}};
  const auto with = [&](KernelChoice kernel) {
    return run_on_device(on_test_device(), stencil, inputs, {}, {.kernel = kernel}).fields;
  };
  CHECK(difference(with(KernelChoice::fused_gpu_portable), with(KernelChoice::general)) == "");
}

TEST_CASE("the deviation in a box keeps its digits beside a large mean and a spike",
          "[windows][slow]") {
  const Stencil stencil(
      "u = std((4096 + u + (row % 29 == 0 && col % 53 == 0 ? 1e4 : 0))[box(11, 25)])");
  const Arrays inputs{{"u", Array::random({40, 70}, 6)}};
  const Arrays result = run_on_device(on_test_device(), stencil, inputs, {}).fields;
  CHECK(std::ranges::equal(result.at("u").cells, interpret(stencil, inputs, 1).at("u").cells,
                           [](double a, double b) { return std::abs(a - b) < 1e-4 * (1 + b); }));
}

TEST_CASE("a large window ends at its own field's edges, beside a field that wraps",
          "[windows][slow]") {
  // Whole numbers have the same sum in any order.
  const Stencil stencil(
      "boundary u/top=odd,bottom=constant:2,x=reflect; boundary v/wrap\n"
      "u = sum((u + v[1,0])[box(6, 40)]) % 7; v = v[0,1]");
  const Arrays inputs{{"u", Array::whole({20, 45}, 1, 0, 6)},
                      {"v", Array::whole({20, 45}, 2, 0, 6)}};
  const Arrays expected = interpret(stencil, inputs, 3);
  for (const std::size_t devices : {1, 3}) {
    const Outcome outcome = run_on_device(on_test_device({.tile = Shape{7, 10}}, devices), stencil,
                                          inputs, {.steps = 3, .epoch = 3});
    CHECK(difference(outcome.fields, expected) == "");
  }
}

TEST_CASE("the built-in gaussian keeps its released bits up to a sigma of 4", "[windows][slow]") {
  const auto [sigma, boundary, type] = GENERATE(table<double, std::string, ElementType>(
      {{0.6, "top=fixed,bottom=constant:0.3,x=fixed", ElementType::float32},
       {4, "constant:0.7", ElementType::float32},
       {1.3, "y=wrap,x=reflect", ElementType::float64}}));
  Stencil stencil = Stencil::load("gaussian");
  stencil.set("sigma", sigma);
  const StencilOptions options{.boundary = Boundary::parse(boundary), .type = type};
  const Arrays inputs{{"u", Array::random({40, 50}, 5, type)}};
  const Arrays result = run_on_device(on_test_device(), stencil, inputs, {}, options).fields;
  REQUIRE(retired_forms_of(stencil).size() == 2);
  CHECK(difference(result, interpret(retired_forms_of(stencil).back(), inputs, 1, options)) == "");
}

}  // namespace chunkrun::test::kernels_windows
