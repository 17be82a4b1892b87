#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "support/process.hpp"

namespace chunkrun::test {
namespace {

bool has_real_data() {
  if (!real_data_folder()) WARN("skipped, since CHUNKRUN_TEST_DATA is not set");
  return real_data_folder().has_value();
}

std::string real_file(const std::string& spec) {
  return *real_data_folder() / spec;
}

std::string sha256_of_float32(const Scratch& folder, const Array& array) {
  const std::vector<float> cells(array.cells.begin(), array.cells.end());
  write_file(folder / "cells",
             {reinterpret_cast<const char*>(cells.data()), cells.size() * sizeof(float)});
  return Process(folder.path(), {"sha256sum", "cells"}).wait().out.substr(0, 64);
}

}  // namespace

TEST_CASE("heat on a real terrain under 2 MiB has NumPy's bits", "[real-data]") {
  if (!has_real_data()) return;
  const Scratch folder;
  const Exit exit =
      run_chunkrun(folder, {"run", real_file("dem_trinidad.nc"), "-o", "out.h5", "--stencil",
                            "heat", "--steps", "200", "--device-memory", "2MiB", "--json"});
  CAPTURE(exit.err);
  REQUIRE(exit.status == 0);
  CHECK(sha256_of_float32(folder, read_dataset(folder / "out.h5", "/data")) ==
        "66582fa0461e36cf24b93932aa79055f39f493225613516dd53bd4f8f7fc1e6f");
  const nlohmann::json device = nlohmann::json::parse(exit.out).at("devices").at(0);
  CHECK(device.at("peak_bytes") <= 2 * mebibyte);
  CHECK(device.at("evictions") > 0);
}

TEST_CASE("files by other programs read as their physical values", "[real-data]") {
  if (!has_real_data()) return;
  const auto [spec, rows, cols, missing, least, greatest, mean] =
      GENERATE(table<std::string, int, int, int, double, double, double>({
          {"dem_trinidad.nc:/data", 1201, 2401, 0, 4457.52, 14176.16, 7342.649},
          {"goes_cloud_top.nc:/HT", 300, 500, 57432, 0, 15430.49, 7429.053},
          {"mls_aura.he5:/HDFEOS/SWATHS/IWC/Data Fields/L2gpValue", 3495, 29, 0, -0.1558262,
           0.09101988, 0.0002416416},
          {"matlab_v73.mat:/var1", 128, 128, 0, 1.100734e-05, 5, 0.4971305},
          {"old_big_endian.h5:/dset1", 10, 20, 0, 0, 19, 9.5},
          {"old_big_endian.h5:/dset2", 30, 10, 0, 0, 9, 4.5},
          {"codecs.h5:/int/int16", 7, 5, 0, 0, 34, 17},
      }));
  const Scratch folder;
  const Exit exit =
      run_chunkrun(folder, {"run", real_file(spec), "-o", "out.h5:/values", "--expr", "u = u"});
  CAPTURE(spec, exit.err);
  REQUIRE(exit.status == 0);
  Array values = read_dataset(folder / "out.h5", "/values");
  CHECK(values.shape == Shape{rows, cols});
  std::vector<double>& cells = values.cells;
  CHECK(std::erase_if(cells, [](double cell) { return std::isnan(cell); }) ==
        static_cast<std::size_t>(missing));
  CHECK(*std::min_element(cells.begin(), cells.end()) == Approx(least).epsilon(2e-6));
  CHECK(*std::max_element(cells.begin(), cells.end()) == Approx(greatest).epsilon(2e-6));
  CHECK(std::reduce(cells.begin(), cells.end()) / static_cast<double>(cells.size()) ==
        Approx(mean).epsilon(2e-6));
}

TEST_CASE("real files that cannot be read are refused with the remedy", "[real-data]") {
  if (!has_real_data()) return;
  const auto [spec, remedy] = GENERATE(table<std::string, std::string>({
      {"left_open.h5", "h5clear -s"},
      {"sst_oisst_classic.nc", "nccopy"},
      {"sst_oisst.nc", "'/sst'"},
  }));
  const Scratch folder;
  const Exit exit =
      run_chunkrun(folder, {"run", real_file(spec), "-o", "out.h5", "--stencil", "heat"});
  CHECK(exit.status == 2);
  CHECK_THAT(exit.err, Catch::Contains(remedy) && !Catch::Contains("HDF5-DIAG"));
}

}  // namespace chunkrun::test
