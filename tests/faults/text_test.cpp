#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <clocale>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/other_tools.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::faults_text {
namespace {

using nlohmann::json;

constexpr std::string_view c1_escape = "\xc2\x9b";
// NOLINTNEXTLINE(misc-misleading-bidirectional): that is what it is for.
constexpr std::string_view right_to_left = "\xe2\x80\xae";

void check_is_safe_to_show(const Exit& exit) {
  CHECK_THAT(exit.out + exit.err, !Contains("\x1b") && !Contains("\r") && !Contains("\n\\x0d") &&
                                      !Contains("\x9b") && !Contains(std::string(right_to_left)));
}

// Makes 1234.5 read "1.234,5", in C and in C++.
class CommaLocale {
 public:
  explicit CommaLocale(const Scratch& folder) {
    write_file(
        folder / "source",
        "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n");
    // It warns of the categories that are left out, and its status says so.
    Process(folder.path(), {"env", "localedef", "--force", "--inputfile=source", "./comma"}).wait();
    // NOLINTBEGIN(concurrency-mt-unsafe): no job is running.
    setenv("LOCPATH", folder.path().c_str(), 1);
    is_set_ = std::setlocale(LC_NUMERIC, "comma") != nullptr;
    unsetenv("LOCPATH");
    // NOLINTEND(concurrency-mt-unsafe)
    std::locale::global(std::locale(std::locale::classic(), new Punctuation));
  }
  ~CommaLocale() { std::locale::global(std::locale::classic()); }

  bool is_set_in_c() const { return is_set_; }

 private:
  struct Punctuation : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };

  bool is_set_ = false;
};

}  // namespace

TEST_CASE("only text that cannot steer a terminal is shown as it is", "[text]") {
  for (const std::string_view plain : {"höhe", "高さ ° ²", "\xc2\xa0", "🌍", "ارتفاع", "a\\b"})
    CHECK(printable(plain) == plain);
  CHECK(printable("\x1b[m\x7f\n") == R"(\x1b[m\x7f\x0a)");
  CHECK(printable(c1_escape) == R"(\xc2\x9b)");
  CHECK(printable(right_to_left) == R"(\xe2\x80\xae)");
  // Latin-1, a bare C1 control, a long form, a surrogate, too high a code, and a cut.
  CHECK(printable("h\xf6he\x9b") == R"(h\xf6he\x9b)");
  CHECK(printable("\xc0\x9b \xed\xa0\x80") == R"(\xc0\x9b \xed\xa0\x80)");
  CHECK(printable("\xf4\x90\x80\x80 \xe2\x82") == R"(\xf4\x90\x80\x80 \xe2\x82)");
}

TEST_CASE("odd paths, names and attributes come through a run as they were", "[text][slow]") {
  if (!has_python()) return;
  const Scratch folder;
  const std::string name = fmt::format("a=\"b\" 'c'\n\r\x1b[31m{}{} {{0}} %s $x \\ : [0] höhe",
                                       c1_escape, right_to_left);
  const std::string preamble = fmt::format("name = {}\n", json(name).dump(-1, ' ', true));
  run_python(folder, preamble + R"(
with h5py.File(name, 'w') as f:
    f[name] = np.ones((4, 6), 'f4')
    f[name].attrs['units'] = f[name].attrs[name] = f.attrs['title'] = name
)");
  // Names of files need not be UTF-8.
  const std::string stencil = name + "\x9b.stencil";
  write_file(folder / stencil, "u = u + 1");
  const Words arguments{"run",          fmt::format("{0}:/{0}[:,1:]", name),
                        "-o",           fmt::format("u=out {0}:/{0}/{0}", name),
                        "--stencil",    stencil,
                        "--trace",      name + ".json",
                        "--preview",    name + ".png",
                        "--checkpoint", name + ".saves",
                        "--json"};
  const Exit exit = run_chunkrun(folder, arguments);
  CAPTURE(exit.err);
  REQUIRE(exit.status == 0);
  check_is_safe_to_show(exit);
  CHECK(json::parse(exit.out).at("shape") == json{4, 5});
  CHECK(json::accept(read_file(folder / (name + ".json"))));

  // The history is one line, from which a shell gets the same words.
  const std::string history = run_python(folder, preamble + R"(
with h5py.File('out ' + name) as f:
    u = f[name][name]
    assert (u[:] == 2).all()
    assert {u.attrs['units'].decode(), u.attrs[name].decode(), f.attrs['title'].decode()} == {name}
    [line] = f.attrs['history'].decode().splitlines()
    print(line[line.index('chunkrun run'):])
)");
  CHECK(output_of(folder, {"bash", "-c", "chunkrun() { printf '%s|' \"$@\"; }; " + history}) ==
        fmt::format("{}|", fmt::join(arguments, "|")));

  for (const Words& words :
       {arguments, arguments + Words{"--resume"}, Words{"info", name},
        Words{"info", name, "--json"}, Words{"stencils", stencil, "--json"},
        Words{"run", name, "-o", "x", "--expr", name},
        Words{"run", name, "-o", "x", "--stencil", "heat", "--set", name},
        Words{"run", name, "-o", "x", "--stencil", "heat", "--boundary", name},
        Words{"run", name, "-o", "x", "--stencil", "heat", "--scratch", name},
        Words{"run", name, "-o", "x", "--stencil", "heat", "--checkpoint", name},
        Words{"run", name, "-o", "x", "--stencil", "heat", "--steps", name},
        Words{"run", "--" + name}, Words{name}}) {
    CAPTURE(words);
    check_is_safe_to_show(run_chunkrun(folder, words));
  }
}

TEST_CASE("OpenCL's keywords and the kernels' own names serve as names", "[text][slow]") {
  const Stencil stencil(
      "param __global = 0.5; param float = 2; let barrier = kernel[0,1] * __global\n"
      "kernel = barrier + int[1,0] + M_PI; int = half - real[-1,0] * float; half = update + NULL\n"
      "until max_change(kernel) < float - 2");
  Arrays inputs;
  for (const Stencil::Field& field : stencil.fields())
    inputs.emplace(field.name, Array::random({9, 20}, static_cast<unsigned>(inputs.size())));
  CHECK(difference(run_on_device(on_test_device(), stencil, inputs, {.steps = 3}).fields,
                   interpret(stencil, inputs, 3)) == "");
}

TEST_CASE("a stencil's file may have any line ends and a byte-order mark", "[text]") {
  const std::string mark = GENERATE("", "\xef\xbb\xbf");
  const std::string end = GENERATE("\n", "\r\n", "\r");
  CAPTURE(printable(mark + end));
  const Scratch folder;
  const std::string text =
      fmt::format("{0}# Höhe{1}param a = 0.5 # half{1}{1}u = (a *{1}  u[0,1]){1}", mark, end);
  write_file(folder / "good", text);
  const Stencil stencil = Stencil::load(folder / "good");
  CHECK(stencil.help() == "Höhe");
  CHECK(stencil.params().front().help == "half");
  CHECK(interpret(stencil, {{"u", {{1, 2}, {2, 6}}}}, 1).at("u").cells == std::vector{3.0, 3.0});
  write_file(folder / "bad", text + "v = $" + end);
  CHECK_THAT(message_of([&] { Stencil::load(folder / "bad"); }),
             Contains("line 6") && EndsWith("\n    v = $\n        ^"));
}

TEST_CASE("numbers mean the same where a comma is the decimal sign", "[text][slow]") {
  const Scratch folder;
  write_dataset(folder / "in.h5", "/u", Array::filled({2, 1200}, 1));
  const CommaLocale locale(folder);
  if (!locale.is_set_in_c()) WARN("skipped the C library's locale for want of localedef.");

  CHECK(parse_size("1.5K", 0) == 1536);
  CHECK(format_size(1536) == "1.5 KiB");
  CHECK_THROWS_AS(parse_size("1,5K", 0), UsageError);
  Job job{.inputs = {DatasetSpec::parse((folder / "in.h5").string() + "[:,1000:1003]")},
          .outputs = {{"u", folder / "out.h5"}},
          .stencil = Stencil("param a = 0.5; u = u[0,1] * a + 1234.25"),
          .boundary = Boundary::parse("constant:2.5"),
          .sources = {SourceSpec::parse("u@0,0=0.125")},
          .manager = on_test_device(),
          .checkpoints = CheckpointOptions{.folder = folder / "saves", .resume = true}};
  run_job(job);
  CHECK(read_dataset(folder / "out.h5", "/u").cells ==
        std::vector{1234.875, 1234.75, 1235.5, 1234.75, 1234.75, 1235.5});
  std::locale::global(std::locale::classic());
  CHECK(run_job(job).checkpoints.was_finished);
}

}  // namespace chunkrun::test::faults_text
