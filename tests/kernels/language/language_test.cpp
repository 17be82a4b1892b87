#include <fmt/format.h>

#include <cmath>

#include "language/program.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::kernels_language {
namespace {

// The value at the centre of 1 2 3 / 4 5 6 / 7 8 9.
double centre_after(const std::string& text) {
  return interpret(Stencil("let unused = u\n" + text),
                   {{"u", {{3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}}}}, 1)
      .at("u")
      .at(1, 1);
}

std::string refusal_of(const std::string& text) {
  return message_of([&] { Stencil(text).check({"u"}); });
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

}  // namespace

TEST_CASE("expressions mean what they do in C and NumPy", "[language]") {
  const auto [text, expected] = GENERATE(table<std::string, double>({
      {"u[-1,0] * 10 + u[0,+1]", 26},
      {"2 + 3 * 4 - 6 / 4", 12.5},
      {"10 - 3 - 2", 5},
      {"-7 % 3", -1},
      {"7.5 % 2", 1.5},
      {"7 % 0", 0},
      {"1 < 2 == 2 > 1", 1},
      {"(u >= 5) + (u <= 4) + (u != 5)", 1},
      {"0 && 1 || !0", 1},
      {"0 ? 1 : 0 ? 2 : 3", 3},
      {"- -u", 5},
      {"row + 10 * col + 100 * rows + 1000 * cols + step", 3311},
      {"16777217 - 16777216", 1},
      {"16777217. - 16777216", 0},
      {"round(2.5) + round(3.5) * 10", 42},
      {"floor(-1.5) * 10 + ceil(1.5)", -18},
      {"clamp(u, 6, 7) * 10 + abs(-2)", 62},
      {"min(3, u, 1.5) * max(1, 2)", 3},
      {"1 / min(0.0, -0.0) < 0 && 1 / max(-0.0, 0.0) > 0", 1},
      {"isnan(min(nan, 1)) + isnan(max(1, nan)) + isnan(inf)", 2},
      {"fma(u, 2, 1) + sqrt(16) + hypot(3, 4) + pow(2, 3)", 28},
      {"sum(u[-1..1,-1..1])", 45},
      {"mean(u[0,-1..1])", 5},
      {"max(u[-1..0,-1..1]) - min(u[1,0..1], 9)", -2},
      {"max(u[0,1] + 1, u[0,-1])", 7},
      {"1e1 + .5 + 2.E-1 * 0", 10.5},
  }));
  CAPTURE(text);
  CHECK(centre_after("u = " + text) == expected);
}

TEST_CASE("statements end at a line end outside brackets, or at a semicolon", "[language]") {
  CHECK(centre_after("let a = (1 +  # one\n 2); ; let b = a * a\n\nu = b;") == 9);
  CHECK(centre_after("let a = 2\r\nu = a  # two\r\n") == 2);
  CHECK(Stencil("\xEF\xBB\xBFu = u").fields().front().name == "u");
}

TEST_CASE("assignments are simultaneous, and a field with no start is 0", "[language]") {
  const Arrays result =
      interpret(Stencil("u = v; v = u + 1"), {{"u", Array::filled({1, 1}, 5)}}, 1);
  CHECK(result.at("u").cells.front() == 0);
  CHECK(result.at("v").cells.front() == 6);
}

TEST_CASE("a param's default follows the params before it, unless it is set", "[language]") {
  Stencil stencil("param a = 1/4; param b = -2 * a; u = a + b");
  CHECK(Syntax::param_values(stencil) == std::vector{0.25, -0.5});
  stencil.set("a", 3);
  CHECK(Syntax::param_values(stencil) == std::vector{3.0, -6.0});
  stencil.set("b", 1);
  CHECK(Syntax::param_values(stencil) == std::vector{3.0, 1.0});
  CHECK_THAT(message_of([&] { stencil.set("bb", 1); }), Contains("Did you mean 'b'?"));
}

TEST_CASE("a param's help is the comment that ends its statement", "[language]") {
  const Stencil stencil(
      "param a = 1; param b = 2  # Small; at most 3\rparam c = 3 #\r\nu = 1; param d = 4 # Last");
  std::vector<std::string> helps;
  for (const Stencil::Param& param : stencil.params()) helps.push_back(param.help);
  CHECK(helps == std::vector<std::string>{"", "Small; at most 3", "", "Last"});
}

TEST_CASE("the footprint comes from the cells that assignments really read", "[language]") {
  const BoundOperator bound =
      Stencil("let unused = w[9,9]; v = u[-3,0] + u[1,2]").step_operator({});
  CHECK(bound.fields == std::vector<std::string>{"v", "u"});
  const Footprint footprint = bound.rule->footprint();
  CHECK(footprint.reach == Shape{3, 2});
  CHECK((!footprint.fields[0].read && footprint.fields[0].written));
  CHECK((footprint.fields[1].read && !footprint.fields[1].written));
}

TEST_CASE("an error shows its line with a caret", "[language]") {
  CHECK(refusal_of("param a = 1\nu = u +* a  # höhe") ==
        "the stencil, line 2: expected a value, but found '*'.\n"
        "    u = u +* a  # höhe\n"
        "           ^");
}

TEST_CASE("a mistake is named, with the nearest known name", "[language]") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>({
      {"", "nothing is assigned"},
      {"u = ", "found the end of the statement"},
      {"u = (u + 1", "never closed"},
      {"u = u + 1)", "found ')'"},
      {"u = u[1]", "two offsets"},
      {"u = u[0.5,0]", "whole number"},
      {"u = u ** 2", "pow(x, y)"},
      {"u = 2u", "suffix"},
      {"u = u − 1", "'−' is not part of the language"},
      {"u = sqr(u)", "Did you mean 'sqrt'?"},
      {"u = pow(u)", "takes 2 arguments, not 1"},
      {"u = u[-1..1,0] + 1", "a window must be"},
      {"u = sum(u[1..-1,0])", "range is empty"},
      {"u = 1e999", "outside the range"},
      {"u = 99999999999999999999", "64 bits"},
      {"param alpha = 1; u = aplha * u", "unknown field 'aplha'"},
      {"param alpha = 1; u = aplha * u", "Did you mean 'alpha'?"},
      {"parm a = 1; u = u", "Did you mean 'param'?"},
      {"u = a * u; param a = 1", "used before"},
      {"let a = a + 1; u = a", "used before"},
      {"let a = 1; let a = 2; u = a", "already defined"},
      {"param a = 1; u = a[0,1]", "has no neighbours"},
      {"row = u", "not a field"},
      {"u = 1; u = 2", "assigned twice"},
      {"u[0,1] = u", "its own cell"},
      {"param a = u; u = a", "only numbers and earlier params"},
      {"require row > 0, \"no\"; u = u", "only numbers and earlier params"},
      {"require 1 > 0; u = u", "expected ','"},
      {"require 1, \"no; u = u", "closing quote"},
      {"init a = b; init b = 1; u = a", "before this one has set it"},
      {"let a = u\nu = a\nthen\nu = a", "has changed"},
      {"v = v", "unknown field 'u' among the inputs"},
  }));
  CAPTURE(text);
  CHECK_THAT(refusal_of(text), Contains(expected));
}

TEST_CASE("a mistake in a condition is named", "[language]") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>({
      {"u < 1", "whole grid"},
      {"step > 5", "whole grid"},
      {"max(u) < row", "whole grid"},
      {"max(uu) < 1", "unknown field 'uu'"},
      {"max(u[0,1]) < 1", "no neighbours"},
      {"max(u - mean(u)) < 1", "inside another"},
      {"changed(u + 1) == 0", "name of a field"},
      {"max(u) < 1; u = 2", "end of the condition"},
  }));
  CHECK_THAT(message_of([text = text] { Stencil::load("heat").stop_when(text); }),
             Contains(expected));
}

TEST_CASE("a stencil past a limit is refused", "[language]") {
  CHECK_THAT(refusal_of("u = u[1000000,0]"), Contains("at most 65536"));
  CHECK_THAT(refusal_of("u = sum(u[-9999..9999,-9999..9999])"), Contains("at most 1000"));
  CHECK_THAT(refusal_of("u = " + repeated("(", 100'000) + "u" + repeated(")", 100'000)),
             Contains("nest"));
  CHECK_THAT(refusal_of("u = " + repeated("-", 100'000) + "u"), Contains("nest"));
  CHECK_THAT(refusal_of("u = u" + repeated(" + u", 100'000)), Contains("at most 20000"));
  CHECK_THAT(refusal_of("u = u" + repeated(" ", 2'000'000)), Contains("longer than"));
}

TEST_CASE("lets that double at each line stay small", "[language]") {
  std::string text = "let a0 = u\n";
  for (int i = 1; i <= 100; ++i) text += fmt::format("let a{0} = a{1} + a{1}\n", i, i - 1);
  CHECK(centre_after(text + "u = a100") == 5 * 0x1p100);
}

TEST_CASE("an unstable heat step is refused with the limit", "[language]") {
  Stencil heat = Stencil::load("heat");
  heat.set("alpha", 0.25);
  CHECK_NOTHROW(heat.check({"u"}));
  heat.set("alpha", 0.3);
  CHECK_THAT(message_of([&] { heat.check({"u"}); }), Contains("alpha = 0.3") && Contains("0.25"));
  CHECK_THROWS_AS(heat.step_operator({}), UsageError);
}

TEST_CASE("a stencil is a built-in or a text file", "[language]") {
  CHECK(Stencil::built_in_names() ==
        std::vector<std::string>{"acoustic",   "acoustic3d", "cahn-hilliard", "elastic",
                                 "fill-sinks", "focal",      "gap-fill",      "gaussian",
                                 "gray-scott", "heat",       "heat3d",        "lattice-boltzmann",
                                 "life",       "majority",   "maxwell",       "mean5",
                                 "mean7",      "median",     "poisson",       "shallow-water",
                                 "sobel",      "terrain",    "tpi",           "wave"});
  const Scratch folder;
  write_file(folder / "mine.stencil", "mine = mine[0,1]\n");
  CHECK(Stencil::load(folder / "mine.stencil").fields().front().name == "mine");
  CHECK_THAT(message_of([] { Stencil::load("haet"); }), Contains("Did you mean 'heat'?"));
  CHECK_THAT(message_of([&] { Stencil::load(folder.path()); }), Contains("directory"));
  write_file(folder / "utf16", std::string_view("\xFF\xFEu\0=\0u\0", 8));
  CHECK_THAT(message_of([&] { Stencil::load(folder / "utf16"); }), Contains("UTF-8"));
}

TEST_CASE("a boundary is one mode, or a list by axis or side", "[language]") {
  CHECK(Boundary::parse("mirror").right.mode == EdgeMode::mirror);
  const Boundary sides = Boundary::parse("top=constant:100, bottom=fixed,left=constant:nan");
  CHECK(sides.top.value == 100);
  CHECK(sides.bottom.mode == EdgeMode::fixed);
  CHECK(std::isnan(sides.left.value));
  CHECK(sides.right.mode == EdgeMode::nearest);
  CHECK(Boundary::parse("left=wrap,right=wrap").top.mode == EdgeMode::nearest);
  const char* bad = GENERATE("", "warp", "left=wrap", "y=wrap,top=nearest", "wrap,reflect",
                             "t=wrap", "nearest:1", "constant:", "constant:x");
  CHECK_THROWS_AS(Boundary::parse(bad), UsageError);
}

}  // namespace chunkrun::test::kernels_language
