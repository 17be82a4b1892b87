#include "support/other_tools.hpp"

#include <catch2/catch.hpp>

namespace chunkrun::test {
namespace {

constexpr const char* python = "/usr/bin/python3";
constexpr const char* imports = "import numpy as np, h5py, netCDF4\n";

bool succeeds(const Words& words, const std::string& what) {
  const Scratch folder;
  const bool is_there = Process(folder.path(), Words{"env"} + words).wait().status == 0;
  if (!is_there) WARN("skipped for want of " << what << ". See scripts/install-packages test.");
  return is_there;
}

}  // namespace

bool has_program(const std::string& name) {
  return succeeds({"sh", "-c", "command -v \"$0\"", name}, name);
}

bool has_python() {
  return succeeds({python, "-c", imports}, "Python with NumPy, h5py and netCDF4");
}

std::string output_of(const Scratch& folder, const Words& words) {
  const Exit exit = Process(folder.path(), words).wait();
  CAPTURE(words.front(), exit.err);
  REQUIRE(exit.status == 0);
  return exit.out;
}

std::string run_python(const Scratch& folder, const std::string& script) {
  write_file(folder / "script.py", imports + script);
  return output_of(folder, {python, "script.py"});
}

}  // namespace chunkrun::test
