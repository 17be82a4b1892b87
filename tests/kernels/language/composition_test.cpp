#include <fmt/format.h>

#include "lowering/make_rule.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::kernels_composition {
namespace {

// The value at the centre of 1 2 3 / 4 5 6 / 7 8 9.
double centre_after(const Stencil& stencil) {
  return interpret(stencil, {{"u", {{3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}}}}, 1).at("u").at(1, 1);
}

std::string refusal_of(const std::string& text) {
  return message_of([&] { Stencil(text).step_operator({}); });
}

Footprint footprint_of(const std::string& text) {
  return Stencil(text).step_operator({}).rule->footprint();
}

// Each function calls the one before twice.
std::string doubling(int levels, std::string_view first, std::string_view second) {
  std::string text = "def f0(a) = a * a\n";
  for (int i = 1; i <= levels; ++i)
    text += fmt::format("def f{0}(a) = f{1}({2}) + f{1}({3})\n", i, i - 1, first, second);
  return text + fmt::format("u = f{}(u)", levels);
}

}  // namespace

TEST_CASE("functions, shifts, repeats, tables and totals mean what the manual says", "[language]") {
  const auto [text, expected] = GENERATE(table<std::string, double>({
      {"def f(a, b) = a - 2 * b; u = f(u, f(1, u[0,1]))", 27},
      {"def f() = u[1,0]; def g(u) = u + f(); u = g(1)", 9},
      {"def sign(a) = 7; u = sign(u)", 7},
      {"def at(f, dy, dx) = f[-dy,dx]; u = at(2 * u, 1, -1)", 2},
      {"def spread(w) = max(w) - min(w); u = spread(u[disk(1)])", 6},
      {"let a = u * u[0,1]; u = a[1,-1] + (10 * row + col)[-2,3]", 50},
      {"boundary constant:10; u = (u * u)[0,2]", 100},
      {"boundary odd; u = u[-2,0] + 10 * u[2,2] + 100 * u[0,5]", 488},
      {"repeat 3 { u = 2 * u }", 40},
      {"param n = 0; repeat n { u = 2 * u }; u = u + 1", 6},
      {"u = u + 1; repeat 2\n{\nrepeat 3 { u = u + 1 }\nthen\nu = 2 * u + step\n}", 42},
      {"table t = [1, 2/4, -3,]; u = t[u - 3.5] + t[-9] + t[99]", -1.5},
      {"table t = [[1, 2], [3, 4]]; u = t[1, 0] + isnan(t[nan, 0]) + 0 * u", 4},
      {"table t = [[1, 10], [100, 1000]]; u = correlate(u, t)", 5421},
      {"u = grid_sum(u) + grid_count(u > 6) / grid_mean(u > 4 ? nan : u - 1)", 47},
      {"u = grid_max(u - grid_min(u[1,1]))", 4},
      {"let top = grid_max(u); repeat 2 { u = u + top }", 23},
      {"def top() = grid_max(u); repeat 2 { u = u + top() }", 32},
      {"u = var(u[0,-1..1], 5) + std(u, u[0,1]) + mode(3, 2, u, 3, 2)", 3},
      {"u = percentile(u[box(1)], 31.25) + nanvar(nan, u, 1)", 7.5},
      {"u = sum(u[box(0, 1)], 100) + sum(u[disk(1.5)])", 160},
      {"u = sign(-u) + sign(0) + copysign(2, -0.0) + log2(8) + log10(100) + cbrt(8)", 4},
  }));
  CAPTURE(text);
  CHECK(centre_after(Stencil(text)) == expected);
}

TEST_CASE("the newer words are still names in older stencils", "[language]") {
  CHECK(centre_after(Stencil("let box = 1; let std = 2; param random = 3\n"
                             "def = 1; record = 2; table = 3; repeat = 4; then\n"
                             "u = u * (box + std + random) + def + record + table + repeat")) ==
        40);
}

TEST_CASE("a mistake in one of them is named", "[language]") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>({
      {"def f(a) = f(a); u = u", "cannot call itself"},
      {"def f(a) = g(a); def g(a) = a; u = u", "'g' is not a function"},
      {"def f(a, a) = a; u = u", "already an argument"},
      {"def flux(a) = a; u = flux(u, u)", "takes 1 argument, not 2"},
      {"def flux(a) = a; u = flx(u)", "Did you mean 'flux'?"},
      {"def f(a) = a * k; param k = 2; u = f(u)", "used before"},
      {"param n = 1; u = u[n,0]", "whole number"},
      {"repeat 2 { u = u", "never closed"},
      {"u = u }", "closes no repeat"},
      {"repeat 2 { }", "nothing is assigned"},
      {"repeat u { u = u }", "only numbers and params"},
      {"repeat 2.5 { u = u }", "this count is 2.5"},
      {"repeat 2000 { repeat 2000 { u = u } }", "its product"},
      {"repeat 20000 { u = u - grid_mean(u) }", "more than 10000 times"},
      {"let a = u; repeat 2 { u = a + 1 }", "each turn of the repeat changes"},
      {"repeat 2 { let a = v; u = a }; u = a", "a repeat that has ended"},
      {"repeat 1000000 { u = u[0,2] }", "looks 2000000 cells away"},
      {"boundary wrap; u = sum(sum((u + col)[0..63,0..63], 1)[0..63,0..63], 1)", "more than 40000"},
      {"table t = [1]; def f(t) = correlate(u, t); u = f(2)", "cannot be an argument"},
      {"u = u; record r = mean(u[box(1)])", "one number for the whole grid"},
      {"table t; u = t[u]", "needs values for its table 't'"},
      {"table t = [[1], [2, 3]]; u = u", "this row has 2 values"},
      {"table t = [1]; u = t[0, 0]", "one axis"},
      {"table t = [u]; u = u", "only numbers"},
      {"table t = [1]; u = t", "is a table"},
      {"u = correlate(u, v)", "the name of a table"},
      {"u = u[box(1)]", "a window must be"},
      {"u = sum(u[box(1)] * 2)", "a window must be"},
      {"u = sum(u[box(v)])", "'v' is not one"},
      {"u = sum(u[box(1.5)])", "is 1.5, but must be a whole number"},
      {"u = sum(u[disk(1001)])", "from 0 to 1000"},
      {"u = gaussian(u, nan)", "from 0 to 250"},
      {"u = percentile(u[box(1)], 101)", "from 0 to 100."},
      {"u = median(u[box(32)])", "4225 cells"},
      {"u = mean(u[box(3)], u)", "the only argument"},
      {"param a = grid_max(1); u = a", "only numbers and earlier params"},
      {"u = u; record r = u", "one number for the whole grid"},
      {"u = u; record u = grid_sum(u)", "is a field"},
      {"u = u; record r = grid_sum(u - grid_mean(u))", "inside another"},
  }));
  CAPTURE(text);
  CHECK_THAT(refusal_of(text), Contains(expected));
}

TEST_CASE("an error inside a function points at the call too", "[language]") {
  CHECK_THAT(refusal_of("def blur(r) = mean(u[box(r)])\nu = 1 + blur(row)"),
             Contains("line 1: a radius may use only") &&
                 Contains("line 2: that is in this call.\n    u = 1 + blur(row)\n            ^"));
}

TEST_CASE("a function that is never called asks for nothing", "[language]") {
  const Stencil stencil("def f(a) = a * v * cell_dx * random(); u = u");
  CHECK(stencil.fields().size() == 1);
  CHECK(stencil.params().empty());
}

TEST_CASE("functions that double at each level stay small or are refused", "[language]") {
  CHECK(centre_after(Stencil(doubling(100, "a", "a"))) == 25 * 0x1p100);
  CHECK(footprint_of(doubling(60, "a[0,1]", "a[1,0]")).reach == Shape{60, 60});
  CHECK_THAT(refusal_of(doubling(100, "a + 1", "2 * a")), Contains("at most 20000 operations"));
  CHECK_THAT(refusal_of(doubling(100, "a", "a * random()")), Contains("at most"));
}

TEST_CASE("a repeat's body counts once, and its reach at every turn", "[language]") {
  CHECK(footprint_of("repeat 1000 { u = u[0,2]; then; repeat 3 { u = u[-1,0] } }").reach ==
        Shape{3000, 2000});
}

TEST_CASE("a repeat of no turns leaves cells in a type that holds them", "[language]") {
  const BoundOperator bound = Stencil("field u: float16; repeat 0 { u = 1 }").step_operator({});
  const std::vector held{ElementType::float32};
  CHECK(bound.rule->result_types(held) == held);
}

TEST_CASE("a costly expression is shared through a plane, and a cheap one is not", "[language]") {
  CHECK(footprint_of("u = sum((u * v)[-1..1,-1..1])").scratch_buffers == 0);
  CHECK(footprint_of("u = sum(exp(sin(u))[-1..1,-1..1])").scratch_buffers == 1);
}

TEST_CASE("a branch that the params rule out takes no window and no total", "[language]") {
  const BoundOperator bound =
      Stencil("param dt = 1; u = dt > 0 ? dt * u : grid_max(u) * mean(u[box(dt - 9)])")
          .step_operator({});
  CHECK(bound.rule->meetings() == nullptr);
  CHECK(bound.rule->footprint().reach == Shape{});
}

TEST_CASE("an unwanted field is left out, unless a wanted one depends on it", "[language]") {
  const Stencil stencil("a = mean(u[box(9)]); repeat 2 { d = a }; b = u; then; c = b + e; e = c");
  const auto fields_without = [&](const std::set<std::string>& unwanted) {
    return stencil.step_operator({.unwanted_fields = unwanted}).fields;
  };
  CHECK(fields_without({"a", "b", "c", "d", "u"}) == std::vector<std::string>{"u", "b", "c", "e"});
  CHECK(fields_without({"a", "b", "c", "e", "u"}) == std::vector<std::string>{"a", "u", "d"});
  CHECK(fields_without({"a", "b", "c", "d", "e", "u"}).size() == 6);
}

TEST_CASE("neither a plane nor a field that is left out changes what an edge does", "[language]") {
  const auto rule_of = [](const Stencil& stencil, const StencilOptions& options = {}) {
    return rule_of_step(Syntax::shared(stencil), {}, options, 1);
  };
  const Rule shared = rule_of(Stencil("boundary fixed; u = sum(exp(sin(u[0,1]))[0,-8..0])"));
  CHECK(shared.passes.at(0).part->stages.at(0).side_reach.left == 7);

  const Stencil beside_wrap("boundary a/wrap; a = a[1,0]; c = mean((row)[box(3)])");
  CHECK(rule_of(beside_wrap, {.unwanted_fields = {"a"}}).footprint.wraps_rows);

  Stencil walled("boundary y=odd,x=wrap; u = (u / cell_dx)[1,1]");
  walled.vary_cell_size("cell_dx");
  const Boundary of_size = rule_of(walled).boundaries.at(1);
  CHECK((of_size.top.mode == EdgeMode::nearest && of_size.left.mode == EdgeMode::wrap));
}

TEST_CASE("a stencil is lowered again only for what could change its rules", "[language]") {
  Stencil stencil("param p = 1; init u = row; u = p * u");
  const auto init_of = [&] {
    return Syntax::init_rule(stencil, Syntax::of(stencil).inits.at(0), {});
  };
  const auto step = Syntax::step_rule(stencil, {});
  const auto init = init_of();
  CHECK(Syntax::step_rule(stencil, {.slice_rows = 4}) != step);
  CHECK(Syntax::step_rule(stencil, {.slice = 3}) == step);
  CHECK(init_of() == init);
  stencil.set("p", 2);
  CHECK(Syntax::step_rule(stencil, {}) != step);
  const Stencil drawing("u = random()");
  CHECK(Syntax::step_rule(drawing, {.slice = 3}) != Syntax::step_rule(drawing, {}));
}

TEST_CASE("a table takes values from the caller, whose shape is checked", "[language]") {
  Stencil stencil("table t = [0]; u = t[u]");
  stencil.set_table({"t", {3}, {7, 8, 9}});
  CHECK(centre_after(stencil) == 9);
  const auto refusal = [&](const Stencil::Table& table) {
    return message_of([&] { stencil.set_table(table); });
  };
  CHECK_THAT(refusal({"tt", {1}, {1}}), Contains("Did you mean 't'?"));
  CHECK_THAT(refusal({"t", {2}, {1}}), Contains("room for 2 values"));
  CHECK_THAT(refusal({"t", {1, 1, 1}, {1}}), Contains("one axis or two"));
  CHECK_THAT(refusal({"t", {1, 1}, {1}}), Contains("two indices"));
  CHECK(centre_after(stencil) == 9);
}

}  // namespace chunkrun::test::kernels_composition
