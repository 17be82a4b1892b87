#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "codegen/row_sharing.hpp"
#include "lowering/make_rule.hpp"
#include "support/catch.hpp"
#include "support/reference.hpp"
#include "support/variations.hpp"

namespace chunkrun::test::kernels_generator {
namespace {

// Every pair of awkward values meets somewhere in `a` and `b`, among random ones.
Arrays awkward_pairs(ElementType type) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double denormal = type == ElementType::float32 ? 0x3p-148 : 0x3p-1073;
  const std::vector<double> values{0.0,  -0.0,     1,       -1,       0.5,       1.5,         2.5,
                                   -2.5, denormal, 0x1p127, infinity, -infinity, std::nan("")};
  Arrays arrays{{"a", Array::random({40, 50}, 1, type)}, {"b", Array::random({40, 50}, 2, type)}};
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    for (std::int64_t j = 0; j < std::ssize(values); ++j) {
      arrays.at("a").at(i, j) = values[static_cast<std::size_t>(i)];
      arrays.at("b").at(i, j) = values[static_cast<std::size_t>(j)];
    }
  }
  return arrays;
}

// Runs resident, and paged with margins. Fused kernels must really have been used.
void check_against_interpreter(const Stencil& stencil, const Arrays& inputs, std::int64_t steps,
                               const StencilOptions& options) {
  const Arrays expected = interpret(stencil, inputs, steps, options);
  const Outcome resident =
      run_on_device(ManagerOptions{}, stencil, inputs, {.steps = steps}, options);
  CAPTURE(resident.summary.kernel);
  CHECK((resident.summary.plan.fused > 1) == (options.kernel != KernelChoice::general));
  CHECK(difference(resident.fields, expected) == "");
  const std::int64_t budget =
      resident.summary.plan.buffer_count * resident.summary.plan.bands[0].buffer_bytes * 3 / 4;
  const Outcome paged = run_on_device({.device_memory = budget, .tile = Shape{19, 43}}, stencil,
                                      inputs, {.steps = steps, .epoch = 5}, options);
  CHECK(paged.summary.plan.window_count > 1);
  CHECK(difference(paged.fields, expected) == "");
}

}  // namespace

TEST_CASE("exact operations have the host's bits, on zeros, denormals and NaNs too", "[kernels]") {
  const Stencil stencil(R"(
    param p = 0.1
    arithmetic = (a + b) * p - a * b
    quotient = a / b
    ninth = a / 9
    by_large_odd = a / 1048575
    sixth = a / 6
    quarter = a / 4
    root = sqrt(a)
    remainder = a % b
    fused = fma(a, b, p)
    least = min(a, b)
    greatest = max(a, b)
    rounded = round(a) + 4 * floor(b) + 16 * ceil(b)
    magnitude = -abs(a)
    compared = (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * isnan(a) + 32 * !b
    chosen = a && b > 0 || row == 3 ? a : b
    one_or_minus_zero = b ? 1 : -0.0
    negated_flag = (a > b) * -1.0
    integers = min(row - 7, -col) % (col - 2) + abs(row - 9) * max(step, rows) + (row < col ? cols : 3) / 2
    overflow = (9223372036854775807 + row) % 1000 + (col <= row) + (row ? 1 : 2) * (col != 4)
    past_32_bits = (row * col * 100000000 + (2147483647 + col) + abs(-2147483647 - row)) % 1009
  )");
  StencilOptions options{.type = GENERATE(ElementType::float32, ElementType::float64),
                         .kernel = KernelChoice::general};
  const Arrays inputs = awkward_pairs(options.type);
  const Arrays expected = interpret(stencil, inputs, 2, options);
  CHECK(difference(run_on_device(ManagerOptions{}, stencil, inputs, {.steps = 2}, options).fields,
                   expected) == "");
  // A CPU's kernels work on vectors and a GPU's on single cells, and both forms need checking.
  options.kernel = KernelChoice::fused_gpu;
  options.most_fused_steps = 2;
  const Outcome fused = run_on_device(ManagerOptions{}, stencil, inputs, {.steps = 2}, options);
  CHECK(fused.summary.plan.fused == 2);
  CHECK(difference(fused.fields, expected) == "");
}

TEST_CASE("integers that fit in 32 bits on most grids are right on a very long one", "[kernels]") {
  // 63 times the last column is past 2^31.
  const Shape shape{1, 34'100'000};
  const Outcome outcome = run_on_device(ManagerOptions{}, Stencil("u = u + col * 63 % 1009"),
                                        {{"u", Array::filled(shape, 0)}}, {});
  const std::int64_t last = shape.cols - 1;
  CHECK(outcome.fields.at("u").at(0, last) == static_cast<double>(last * 63 % 1009));
}

TEST_CASE("library functions are near the host's, and the same in every kernel",
          "[kernels][slow]") {
  const Stencil stencil(R"(
    one = exp(a) + 2 * log(b + 2) + 3 * sin(a * 1e6) + 4 * cos(a) + 5 * tan(b) + 6 * tanh(a)
    two = asin(a) + 2 * acos(b) + 3 * atan(a) + 4 * atan2(a, b) + 5 * hypot(a, b) + 6 * pow(a + 1, b)
  )");
  const Arrays inputs{{"a", Array::random({9, 37}, 1)}, {"b", Array::random({9, 37}, 2)}};
  const Arrays general = run_on_device(ManagerOptions{}, stencil, inputs, {.steps = 2},
                                       {.kernel = KernelChoice::general})
                             .fields;
  for (const auto& [name, expected] : interpret(stencil, inputs, 2)) {
    CHECK_THAT(general.at(name).cells,
               Catch::Matchers::Approx(expected.cells).epsilon(1e-5).margin(1e-4));
  }
  const Outcome fused =
      run_on_device({.device_memory = 4096, .tile = Shape{3, 5}}, stencil, inputs, {.steps = 2});
  CHECK(difference(fused.fields, general) == "");
}

TEST_CASE("every kernel follows a lopsided radius-2 stencil in every boundary mode",
          "[kernels][slow]") {
  const Stencil stencil = lopsided_stencil();
  const std::string boundary = GENERATE(from_range(mixed_boundaries()));
  StencilOptions options = GENERATE(from_range(every_kernel()));
  options.boundary = Boundary::parse(boundary);
  CAPTURE(boundary);
  check_against_interpreter(stencil, {{"u", Array::random({113, 397}, 1)}}, 13, options);
}

TEST_CASE("every kernel follows four fields that are read and written in different ways",
          "[kernels][slow]") {
  const Stencil stencil(R"(
    u = 0.5 * u[0,-1] + 0.25 * weight[1,1] * v[-1,0] - 0.125 * weight[-1,0]
    v = u - 0.5 * v[2,0]
    trace = u[0,1] - v
  )");
  StencilOptions options = GENERATE(from_range(kernels_and_precisions()));
  options.boundary = Boundary::parse(
      options.type == ElementType::float32 ? "y=mirror,left=constant:1" : "bottom=fixed,x=wrap");
  const Shape shape{97, 383};
  check_against_interpreter(stencil,
                            {{"u", Array::random(shape, 1, options.type)},
                             {"weight", Array::random(shape, 2, options.type)}},
                            11, options);
}

TEST_CASE("the fused kernels follow the built-ins, and stencils along one axis",
          "[kernels][slow]") {
  const Stencil stencil =
      GENERATE(Stencil::load("mean5"), Stencil::load("wave"), Stencil("u = u[0,-1] - 0.5 * u[0,2]"),
               Stencil("u = u[1,0] - 0.5 * u"));
  CAPTURE(stencil.origin());
  check_against_interpreter(stencil, {{"u", Array::random({83, 431}, 1)}}, 29,
                            every_kernel().at(GENERATE(1, 2)));
}

TEST_CASE("a long stencil carries its shared values from row to row", "[kernels][slow]") {
  const Stencil stencil(R"(
    let root = sqrt(abs(u) + v) / (3 + step)
    let face = median(root, root[1,0], v[0,1]) / (1 + u * u)
    u = root[1,0] - root[-1,1] / 2 + face - face[-1,0] + (col % 7 + row % 5) / 64
    then
    v = sqrt(abs(u * v)) + sqrt(abs(u * v))[-1,0] / 4)");
  const Rule rule = rule_of_step(Syntax::shared(stencil), Syntax::param_values(stencil), {}, 1);
  for (const Rule::Stage& stage : rule.stages) CHECK(SharedRow(rule, stage, 4).carried.size() >= 4);
  const Arrays inputs{{"u", Array::random({60, 400}, 1)}, {"v", Array::whole({60, 400}, 2, 1, 3)}};
  check_against_interpreter(stencil, inputs, 5, {.kernel = KernelChoice::fused_gpu});
}

TEST_CASE("a grid of many strips is computed whole", "[kernels][slow]") {
  const Stencil heat = Stencil::load("heat");
  const Arrays inputs{{"u", Array::random(GENERATE(Shape{41, 4500}, Shape{1300, 150}), 1)}};
  const Arrays expected = interpret(heat, inputs, 19);
  for (const StencilOptions& options : every_kernel()) {
    CHECK(difference(run_on_device(ManagerOptions{}, heat, inputs, {.steps = 19}, options).fields,
                     expected) == "");
  }
}

TEST_CASE("the kernel is chosen from the stencil, whoever wrote it", "[kernels]") {
  const auto kernel_for = [](const char* text, std::int64_t steps) {
    return run_on_device(ManagerOptions{}, Stencil(text), {{"u", Array::random({40, 40}, 1)}},
                         {.steps = steps})
        .summary.kernel;
  };
  CHECK_THAT(kernel_for("u = u[0,-1] - 0.5 * u[0,2]", 2), StartsWith("fused"));
  CHECK(kernel_for("u = u[0,-1] - 0.5 * u[0,2]", 1) == "general");
  CHECK(kernel_for("u = u[20,0]", 2) == "general");
}

TEST_CASE("a chain of thousands of operations compiles", "[kernels][slow]") {
  // About 2,000 of these overflow clang's stack if it tries to fold them. Sums do not.
  std::string chain = "let a0 = max(u[-1..1,-1..1])\n";
  for (int link = 0; link < 2200; ++link)
    chain += fmt::format("let a{} = max(a{}, u)\n", link + 1, link);
  // A window of as many cells takes PoCL half a minute.
  const Stencil stencil(is_full_run() ? "u = max(u[-22..22,-22..22])" : chain + "u = a2200");
  const Outcome outcome =
      run_on_device(ManagerOptions{}, stencil, {{"u", {{2, 2}, {1, 4, 3, 2}}}}, {});
  CHECK(outcome.fields.at("u").cells == std::vector<double>(4, 4));
}

TEST_CASE("names that OpenCL reserves are only names", "[kernels]") {
  const Stencil stencil(
      "param float = 2; let kernel = global * float; global = kernel; pitch = global");
  const Outcome outcome =
      run_on_device(ManagerOptions{}, stencil, {{"global", Array::filled({2, 2}, 3)}}, {});
  CHECK(outcome.fields.at("global").cells == std::vector<double>(4, 6));
  CHECK(outcome.fields.at("pitch").cells == std::vector<double>(4, 3));
}

TEST_CASE("heat is this loop, written out in C++", "[kernels]") {
  const Array start = Array::random({23, 31}, 1);
  Array expected = start;
  for (int step = 0; step < 20; ++step) {
    const Array before = expected;
    const auto u = [&](std::int64_t row, std::int64_t col) {
      return static_cast<float>(
          before.at(std::clamp<std::int64_t>(row, 0, 22), std::clamp<std::int64_t>(col, 0, 30)));
    };
    for (std::int64_t y = 0; y < 23; ++y) {
      for (std::int64_t x = 0; x < 31; ++x) {
        expected.at(y, x) =
            u(y, x) + 0.2F * (u(y - 1, x) + u(y + 1, x) + u(y, x - 1) + u(y, x + 1) - 4 * u(y, x));
      }
    }
  }
  CHECK(difference(
            run_on_device(ManagerOptions{}, Stencil::load("heat"), {{"u", start}}, {.steps = 20})
                .fields.at("u"),
            expected) == "");
}

TEST_CASE("a wave from rest splits in two and travels at its speed", "[kernels]") {
  Array start = Array::filled({3, 400}, 0);
  for (std::int64_t row = 0; row < 3; ++row) {
    for (std::int64_t col = 0; col < 400; ++col)
      start.at(row, col) = static_cast<float>(std::exp(-std::pow(col - 200, 2) / 200));
  }
  // 0.15 cells a step by default.
  const Array u =
      run_on_device(ManagerOptions{}, Stencil::load("wave"), {{"u", start}}, {.steps = 800})
          .fields.at("u");
  CHECK(u.at(1, 80) == Approx(0.5).margin(0.01));
  CHECK(u.at(1, 320) == Approx(0.5).margin(0.01));
  CHECK(u.at(1, 200) == Approx(0).margin(0.01));
}

}  // namespace chunkrun::test::kernels_generator
