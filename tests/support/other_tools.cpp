#include "support/other_tools.hpp"

#include <chunkrun/core/drivers.hpp>
#include <chunkrun/core/host.hpp>
#include <test_texts.hpp>

#include "support/catch.hpp"

namespace chunkrun::test {
namespace {

constexpr const char* python = CHUNKRUN_TEST_PYTHON;
constexpr const char* imports = "import numpy as np, h5py, netCDF4, scipy\n";

bool succeeds(const Words& words, const std::string& what) {
  const Scratch folder;
  const bool is_there = Process(folder.path(), Words{"env"} + words).wait().status == 0;
  const std::string advice = what + ". See scripts/install-packages test.";
  if (!is_there && environment_variable("CHUNKRUN_TEST_NEEDS_TOOLS"))
    FAIL("this test needs " << advice);
  if (!is_there) WARN("skipped for want of " << advice);
  return is_there;
}

}  // namespace

bool has_program(const std::string& name) {
  return succeeds({"sh", "-c", "command -v \"$0\"", name}, name);
}

bool has_python() {
  return succeeds({python, "-c", imports}, "Python with NumPy, SciPy, h5py and netCDF4");
}

bool lacks_nvidia_driver() {
  const bool is_absent = !NvidiaDriver::detect().has_opencl_library;
  if (!is_absent) WARN("skipped, since this machine has NVIDIA's driver");
  return is_absent;
}

bool has_real_data() {
  // Catch2 2 has no skips, so CTest looks for these words.
  if (!real_data_folder()) WARN("skipped, since CHUNKRUN_TEST_DATA is not set");
  return real_data_folder().has_value();
}

std::string output_of(const Scratch& folder, const Words& words) {
  const Exit exit = Process(folder.path(), words).wait();
  CAPTURE(words.front(), exit.err);
  REQUIRE(exit.status == 0);
  return exit.out;
}

std::string run_python(const Scratch& folder, const std::string& script) {
  write_file(folder / "script.py",
             std::string(imports).append(embedded_text(test_texts, "references")).append(script));
  return output_of(folder, {python, "script.py"});
}

}  // namespace chunkrun::test
