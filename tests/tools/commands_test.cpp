#include <dlfcn.h>

#include <chunkrun/core/drivers.hpp>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "support/catch.hpp"
#include "support/other_tools.hpp"
#include "support/process.hpp"

namespace chunkrun::test::tools_commands {

using nlohmann::json;

namespace {

// What bash offers for the last of the words after "chunkrun".
Words completions(const Scratch& folder, const Words& words) {
  const std::string script = R"(source <("$0" completion bash)
      COMP_WORDS=(chunkrun "$@") COMP_CWORD=$#
      _chunkrun
      for word in "${COMPREPLY[@]}"; do echo "$word"; done)";
  const Exit exit =
      Process(folder.path(), Words{"bash", "-c", script, chunkrun_binary()} + words).wait();
  CHECK(exit.err == "");
  Words offered;
  std::istringstream lines(exit.out);
  for (std::string line; std::getline(lines, line);) offered.push_back(line);
  return offered;
}

}  // namespace

TEST_CASE("help succeeds, and no subcommand is a refusal", "[cli]") {
  const Scratch folder;
  const Exit help = run_chunkrun(folder, {"run", "--help"});
  CHECK(help.status == 0);
  CHECK_THAT(help.out, Contains("--device-memory") && Contains("Examples"));
  CHECK(run_chunkrun(folder, {}).status == 2);
  const Exit unknown = run_chunkrun(folder, {"plt"});
  CHECK(unknown.status == 2);
  CHECK_THAT(unknown.err, Contains("Did you mean 'plot'?"));
  CHECK_THAT(run_chunkrun(folder, {"devices", "--jsno"}).err, Contains("Did you mean '--json'?"));
}

TEST_CASE("every subcommand's help has examples of it", "[cli]") {
  const Scratch folder;
  const Words names = completions(folder, {""});
  REQUIRE(names.size() > 10);
  for (const std::string& name : names) {
    if (name.starts_with('-')) continue;
    const std::string help = run_chunkrun(folder, {name, "--help"}).out;
    CHECK_THAT(help.substr(help.find("Examples:")), Contains("chunkrun " + name));
  }
}

TEST_CASE("bash completes subcommands, options, values and files", "[cli]") {
  const Scratch folder;
  write_file(folder / "my dem.nc", "");
  write_file(folder / "hearth.stencil", "");
  fs::create_directory(folder / "more");
  CHECK(completions(folder, {"gen"}) == Words{"generate"});
  CHECK(completions(folder, {"plot", "--col"}) == Words{"--colormap"});
  CHECK(completions(folder, {"plot", "--colormap", "t"}) == Words{"terrain"});
  CHECK(completions(folder, {"run", "--stencil", "hea"}) ==
        Words{"heat", "heat3d", "hearth.stencil"});
  CHECK(completions(folder, {"run", "--precision", "="}) == Words{"float32", "float64"});
  CHECK(completions(folder, {"run", "--force", "z", "=", "my"}) == Words{"my dem.nc"});
  CHECK(completions(folder, {"run", "--scratch", "m"}) == Words{"more"});
  CHECK(completions(folder, {"run", "--steps", ""}).empty());
  CHECK_THAT(run_chunkrun(folder, {"completion", "zsh"}).out, Contains("--colormap=["));
  CHECK_THAT(run_chunkrun(folder, {"completion", "fish"}).out, Contains("-l colormap"));
  CHECK(run_chunkrun(folder, {"completion", "csh"}).status == 2);
}

TEST_CASE("devices lists what OpenCL has, and marks the default", "[cli]") {
  const Scratch folder;
  const DeviceInfo device = test_device();
  CHECK_THAT(run_chunkrun(folder, {"devices"}).out, Contains(device.name) && Contains("[default]"));
  const json listed = json::parse(run_chunkrun(folder, {"devices", "--json"}).out).at("devices");
  CHECK(listed.size() == find_devices().size());
  CHECK(listed.at(static_cast<std::size_t>(device.index)).at("default") == true);
}

TEST_CASE("devices and run both tell of an NVIDIA driver that OpenCL does not list", "[cli]") {
  if (!lacks_nvidia_driver()) return;
  const Scratch folder;
  write_dataset(folder / "in.h5", "grid", Array::filled({2, 2}, 1));
  // Any library will pass for the driver's, since it is never registered.
  fs::create_symlink(fs::path(chunkrun_binary()).parent_path() / "tests/libempty_library.so",
                     folder / "libnvidia-opencl.so.1");
  const Words environment{"LD_LIBRARY_PATH=" + folder.path().string()};
  CHECK_THAT(run_chunkrun(folder, {"devices"}, environment).err, Contains("nvidia.icd"));
  CHECK_THAT(
      run_chunkrun(folder, {"run", "in.h5", "-o", "out.h5", "--steps", "0"}, environment).err,
      Contains("nvidia.icd"));
}

TEST_CASE("a driver with no ICD file is found by the name of NVIDIA's library", "[cli]") {
  if (!lacks_nvidia_driver()) return;
  const Scratch folder;
  // PoCL stands in for it, and is the library that holds its devices' table of functions. It is
  // loaded under its own name first, by which it finds its other files.
  const DeviceInfo cpu = select_devices(list_devices(), "cpu").front();
  Dl_info pocl{};
  if (dladdr(**reinterpret_cast<void***>(cpu.id), &pocl) == 0) {
    WARN("skipped, since this PoCL follows version 2 of cl_khr_icd, and needs a loader");
    return;
  }
  fs::create_symlink(pocl.dli_fname, folder / "libnvidia-opencl.so.1");
  write_dataset(folder / "in.h5", "grid", Array::filled({2, 2}, 1));
  const Words no_drivers{"-u", "OCL_ICD_FILENAMES", "OCL_ICD_VENDORS=" + folder.path().string()};
  const Exit exit = run_chunkrun(folder, {"run", "in.h5", "-o", "out.h5", "--expr", "u = u + 1"},
                                 no_drivers + Words{"LD_LIBRARY_PATH=" + folder.path().string(),
                                                    std::string("LD_PRELOAD=") + pocl.dli_fname});
  CAPTURE(exit.err);
  REQUIRE(exit.status == 0);
  CHECK(read_dataset(folder / "out.h5", "grid").cells == std::vector<double>(4, 2));
}

TEST_CASE("the demo pages under an eighth of its grid, and draws it", "[cli][slow]") {
  const Scratch folder;
  const Words demo{"demo", "--size", "512", "--steps", "40"};
  CHECK_THAT(run_chunkrun(folder, demo).out,
             Contains("Cells/s") && Contains("evictions") && Contains("chunkrun-demo.png"));
  const json report = json::parse(run_chunkrun(folder, demo + Words{"--json"}).out);
  CHECK(report.at("cells_per_second").get<double>() * report.at("seconds").get<double>() ==
        Approx(512 * 512 * 40));
  const json& device = report.at("devices").at(0);
  CHECK(device.at("budget_bytes") == 512 * 512 * 4 / 8);
  CHECK(device.at("peak_bytes") <= device.at("budget_bytes"));
  CHECK(device.at("evictions") > 0);
  const Picture picture = read_png(folder / "chunkrun-demo.png");
  CHECK(std::set(picture.pixels.begin(), picture.pixels.end()).size() > 100);
  CHECK(run_chunkrun(folder, demo + Words{"--preview", "chunkrun-demo.png"}).status == 2);
}

// The grid has several blocks of checksums, and the two runs have different tiles. Freed memory is
// overwritten, so that a driver that uses a released kernel crashes every time.
TEST_CASE("bench runs any stencil paged and resident, and compares them", "[cli][slow]") {
  const Scratch folder;
  const Exit exit = run_chunkrun(
      folder,
      {"bench", "--stencil", "wave", "--size", "600x1100", "--steps", "20", "--device-memory",
       "512K", "--host-memory", "2M", "--scratch", ".", "--repeats", "1", "--json"},
      {"MALLOC_PERTURB_=65"});
  CAPTURE(exit.err);
  REQUIRE(exit.status == 0);
  const json report = json::parse(exit.out);
  CHECK(report.at("equal") == true);
  CHECK(report.at("paged").at("device").at("evictions") > 0);
  CHECK(report.at("paged").at("device").at("peak_bytes") <= 512 * 1024);
  CHECK(report.at("paged").at("bytes_spilled") > 0);
  CHECK(report.at("resident").at("device").at("bytes_up") == 0);
  CHECK(report.at("resident").at("bytes_spilled") == 0);
  CHECK(report.at("general").at("plan").at("kernel") == "general");
  const auto number = [&](const char* path) {
    return report.at(json::json_pointer(path)).get<double>();
  };
  // A wave reads three float32 fields and writes two.
  CHECK(number("/roofline_cells_per_second") == Approx(number("/copy_bytes_per_second") / 20));
  CHECK(number("/paged_over_resident") ==
        Approx(number("/paged/cells_per_second") / number("/resident/cells_per_second")));
}

}  // namespace chunkrun::test::tools_commands
