#include <chunkrun/io/preview_options.hpp>
#include <csignal>
#include <nlohmann/json.hpp>
#include <regex>

#include "support/catch.hpp"
#include "support/other_tools.hpp"
#include "support/process.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::tools_run {
namespace {

using nlohmann::json;

// A folder that holds in.h5.
struct Workplace : Scratch {
  Workplace() { write_dataset(*this / "in.h5", "/grid", start); }

  Exit run(const Words& arguments) const { return run_chunkrun(*this, Words{"run"} + arguments); }

  Array start = Array::random({150, 211}, 1);
};

Words heat_job() {
  return {"in.h5", "-o", "out.h5", "--stencil", "heat"};
}

Words endless_job() {
  // It reads `step`, or its tiles would settle and sleep through all of those steps.
  return {chunkrun_binary(),       "run",     "in.h5",         "-o",     "out.h5", "--expr",
          "u = u[0,1] / 2 + step", "--steps", "1000000000000", "--force"};
}

void check_is_refusal(const Exit& exit, const std::string& cause) {
  CAPTURE(exit.err);
  CHECK(exit.status == 2);
  CHECK(exit.out.empty());
  // A machine with a hidden GPU warns of it first.
  const std::string message =
      std::regex_replace(exit.err, std::regex("chunkrun: warning: an NVIDIA.*\n"), "");
  CHECK(std::regex_match(message, std::regex("chunkrun: error: .+\n(    .*\n    +\\^\n)?")));
  CHECK_THAT(message, Contains(cause));
}

}  // namespace

TEST_CASE("run takes its options, and reports what it did", "[cli]") {
  const Workplace place;
  const Exit exit = place.run({"in.h5:/grid",
                               "-o",
                               "out.h5:/warm",
                               "--stencil",
                               "heat",
                               "--steps",
                               "30",
                               "--set",
                               "alpha=0.125",
                               "--boundary",
                               "y=mirror,x=wrap",
                               "--device-memory",
                               "96K",
                               "--devices",
                               "auto",
                               "--tile",
                               "16x32",
                               "--epoch",
                               "7",
                               "--json",
                               "--preview",
                               "out.png"});
  CAPTURE(exit.err);
  REQUIRE(exit.status == 0);
  Stencil heat = Stencil::load("heat");
  heat.set("alpha", 0.125);
  CHECK(difference(read_dataset(place / "out.h5", "/warm"),
                   interpret(heat, {{"u", place.start}}, 30, {Boundary::parse("y=mirror,x=wrap")})
                       .at("u")) == "");
  CHECK(read_png(place / "out.png").size.cols == PreviewOptions{}.longest_side);

  const json report = json::parse(exit.out);
  CHECK(report.at("steps") == 30);
  CHECK(report.at("converged").is_null());
  CHECK(report.at("cells_per_second").get<double>() * report.at("seconds").get<double>() ==
        Approx(150 * 211 * 30));
  CHECK(report.at("cells_computed") > 150 * 211 * 30);
  CHECK(report.at("host_peak_bytes") >= 150 * 211 * 4);
  CHECK(report.at("bytes_read") == 150 * 211 * 4);
  CHECK(report.at("bytes_written") == 150 * 211 * 4);
  CHECK(report.at("bytes_spilled") == 0);
  CHECK(report.at("plan").at("tile") == json{16, 32});
  CHECK(report.at("plan").at("window").size() == 2);
  CHECK(report.at("plan").at("epoch") == 7);
  CHECK(report.at("plan").at("fused") == 7);
  const json& device = report.at("devices").at(0);
  CHECK(device.at("name") == test_device().name);
  CHECK(device.at("peak_bytes") <= 96 * 1024);
  for (const char* key :
       {"bytes_up", "bytes_down", "cache_hits", "cache_misses", "evictions", "cells_computed"})
    CHECK(device.at(key) > 0);
}

TEST_CASE("a quiet run names its device and nothing else", "[cli]") {
  const Workplace place;
  const Exit exit = place.run(heat_job() + Words{"--quiet", "--steps", GENERATE("0", "2")});
  CHECK(exit.status == 0);
  CHECK(exit.out.empty());
  CHECK(std::regex_match(exit.err, std::regex("(chunkrun: warning: .*\n)?device: .*\n")));
  CHECK_THAT(exit.err, Contains(test_device().name));
}

TEST_CASE("paths and expressions arrive as they were typed", "[cli]") {
  const Workplace place;
  fs::rename(place / "in.h5", place / "[a,b] 'ü'.h5");
  fs::copy(place / "[a,b] 'ü'.h5", place / "[c,d]");
  const Exit exit =
      place.run({"--expr", "sum = u[0,0] + v", "[a,b] 'ü'.h5", "-o", "[e,f]", "v=[c,d]"});
  CAPTURE(exit.err);
  CHECK(read_dataset(place / "[e,f]", "/sum").at(5, 5) == 2 * place.start.at(5, 5));
  CHECK(place.run({"[c,d]", "-o", "copy.h5", "--steps", "0"}).status == 0);
}

TEST_CASE("a bad request gets one paragraph and status 2, and leaves no output", "[cli][slow]") {
  const Workplace place;
  write_file(place / "notes.txt", "not a grid");
  declare_dataset(place / "names.h5", "names", H5T_C_S1, {3, 3});
  const auto reading = [](const char* input) {
    return Words{input, "-o", "out.h5", "--stencil", "heat"};
  };
  const auto computing = [](const char* text) {
    return Words{"in.h5", "-o", "out.h5", "--expr", text};
  };
  const std::vector<std::pair<Words, std::string>> requests{
      {reading("absent.h5:/grid"), "'absent.h5': No such file"},
      {reading("in.h5:/gird"), "no dataset '/gird'"},
      {reading("notes.txt"), "'notes.txt' is not an HDF5 file"},
      {reading("names.h5"), "holds strings"},
      {reading("v=in.h5"), "unknown field 'v'"},
      {computing("u = u +"), "--expr, line 1: expected a value"},
      {computing("u = u + v"), "unknown field 'v'"},
      {computing(""), "nothing is assigned"},
      {{"in.h5", "-o", "v=out.h5", "--stencil", "heat"}, "unknown field 'v'"},
      {{"in.h5", "-o", "no/out.h5", "--stencil", "heat"}, "folder does not exist"},
      {{"in.h5", "-o", "in.h5", "--stencil", "heat", "--force"}, "also an input"},
      {{"in.h5", "-o", "notes.txt", "--stencil", "heat"}, "--force"},
      {{"in.h5", "-o", "out.h5"}, "--stencil or --expr"},
      {{"in.h5", "--stencil", "heat"}, "no output"},
      {{"-o", "out.h5", "--stencil", "heat"}, "no input"},
      {heat_job() + Words{"--set", "alpha=0.3"}, "0.25"},
      {heat_job() + Words{"--set", "alpha"}, "--set"},
      {heat_job() + Words{"--steps", "-1"}, "--steps"},
      {heat_job() + Words{"--epoch", "0"}, "--epoch"},
      {heat_job() + Words{"--tile", "0x4"}, "--tile"},
      {heat_job() + Words{"--boundary", "left=wrap"}, "--boundary"},
      {heat_job() + Words{"--device-memory", "lots"}, "--device-memory"},
      {heat_job() + Words{"--devices", "99"}, "--devices"},
      {heat_job() + Words{"--expr", "u = u"}, "--expr"},
      {heat_job() + Words{"--frobnicate"}, "--frobnicate"}};
  for (const auto& [arguments, cause] : requests) check_is_refusal(place.run(arguments), cause);
  CHECK(place.names() == Words{"in.h5", "names.h5", "notes.txt"});
  CHECK(read_file(place / "notes.txt") == "not a grid");
}

TEST_CASE("with no OpenCL device, the remedy is given", "[cli]") {
  if (!lacks_nvidia_driver()) return;
  const Workplace place;
  const Scratch no_vendors;
  check_is_refusal(run_chunkrun(place, Words{"run"} + heat_job(),
                                {"OCL_ICD_VENDORS=" + no_vendors.path().string()}),
                   "no OpenCL device");
  CHECK(place.names() == Words{"in.h5"});
}

TEST_CASE("too small a budget is refused with the smallest that works", "[cli][slow]") {
  const Workplace place;
  // A wave's inits run first and need less than its steps.
  const Words job = Words{"in.h5", "-o", "out.h5", "--steps", "3"} +
                    GENERATE(Words{"--stencil", "heat"}, Words{"--stencil", "wave"},
                             Words{"--stencil", "heat", "--tile", "64x64", "--epoch", "3"});
  const Exit refusal = place.run(job + Words{"--device-memory", "1K"});
  check_is_refusal(refusal, "--device-memory");
  std::smatch found;
  REQUIRE(std::regex_search(refusal.err, found,
                            std::regex("smallest budget that works is (\\d+) bytes")));
  const std::int64_t smallest = std::stoll(found[1]);
  CHECK(place.run(job + Words{"--device-memory", std::to_string(smallest - 1)}).status == 2);
  CHECK(place.names() == Words{"in.h5"});
  CHECK(place.run(job + Words{"--device-memory", std::to_string(smallest)}).status == 0);
}

TEST_CASE("a run that is stopped or killed leaves an earlier output whole", "[cli][slow]") {
  const Workplace place;
  write_file(place / "out.h5", "earlier");
  const int signal = GENERATE(SIGINT, SIGTERM, SIGKILL);
  Process process(place.path(), endless_job());
  process.await_message("plan:");
  process.send(signal);
  CHECK(process.wait().status == 128 + signal);
  CHECK(place.names() == Words{"in.h5", "out.h5"});
  CHECK(read_file(place / "out.h5") == "earlier");
}

TEST_CASE("a write that fails leaves an earlier output whole, with status 1", "[cli]") {
  const Workplace place;
  write_dataset(place / "large.h5", "grid", Array::random({1000, 1000}, 1));
  write_file(place / "out.h5", "earlier");
  const Exit exit = Process(place.path(), {"prlimit", "--fsize=1000000", chunkrun_binary(), "run",
                                           "large.h5", "-o", "out.h5", "--steps", "0", "--force"})
                        .wait();
  CHECK(exit.status == 1);
  CHECK_THAT(exit.err, Contains("cannot write 'out.h5': File too large"));
  CHECK(place.names() == Words{"in.h5", "large.h5", "out.h5"});
  CHECK(read_file(place / "out.h5") == "earlier");
}

TEST_CASE("a damaged chunk fails the run by name, with no output", "[cli]") {
  const Workplace place;
  write_dataset(place / "bad.h5", "grid", place.start,
                {.chunk = Shape{50, 50}, .configure = [](hid_t list) { H5Pset_deflate(list, 1); }});
  std::string bytes = read_file(place / "bad.h5");
  bytes.replace(bytes.size() / 2, 64, 64, 'x');
  write_file(place / "bad.h5", bytes);
  const Exit exit = place.run({"bad.h5", "-o", "out.h5", "--stencil", "heat"});
  CHECK(exit.status == 1);
  CHECK_THAT(exit.err, Contains("'bad.h5:/grid'") && !Contains("HDF5-DIAG"));
  CHECK(place.names() == Words{"bad.h5", "in.h5"});
}

TEST_CASE("progress is plain lines in a log, and a bar on a terminal", "[cli][slow]") {
  const Workplace place;
  Process logged(place.path(), endless_job());
  logged.await_message(" left\n");
  logged.send(SIGTERM);
  const std::string log = logged.wait().err;
  CHECK(std::regex_search(log, std::regex("\nprogress: +0% .*Cells/s .* left\n")));
  CHECK(log.find_first_of("\r\x1b") == std::string::npos);

  const std::string command =
      "'" + chunkrun_binary() + "' run in.h5 -o out.h5 --stencil heat --steps 2000";
  const Exit shown =
      Process(place.path(), {"script", "--quiet", "--return", "--command", command, "/dev/null"})
          .wait();
  CHECK(shown.status == 0);
  CHECK(std::regex_search(shown.out, std::regex("\\[[#.]+\\] +\\d+% .*Cells/s .* left")));
}

}  // namespace chunkrun::test::tools_run
