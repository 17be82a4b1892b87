#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/other_tools.hpp"

namespace chunkrun::test::tools_real_data {
namespace {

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

TEST_CASE("the sinks of a real terrain fill as by priority flood, and settled tiles sleep",
          "[real-data][slow]") {
  if (!has_real_data()) return;
  const Scratch folder;
  const nlohmann::json report = nlohmann::json::parse(
      output_of(folder, {chunkrun_binary(), "run", real_file("dem_trinidad.nc"), "-o", "out.nc",
                         "--stencil", "fill-sinks", "--check-every", "64", "--json"}));
  CHECK(sha256_of_float32(folder, read_dataset(folder / "out.nc", "/filled")) ==
        "1275edb889c5ac5ec93c4470e10b510041c28f45a670e6cc3e5d8ecd403eb6ef");
  // A GPU takes a grid of this size in fewer launches than skipping would need.
  if (test_device().kind != DeviceKind::cpu) return;
  CHECK(report.at("cells_computed").get<double>() <
        0.8 * 1201 * 2401 * report.at("steps").get<double>());
}

TEST_CASE("holes in a real sea fill as by a direct solve", "[real-data][slow]") {
  if (!has_real_data() || !has_python()) return;
  const Scratch folder;
  write_file(folder / "name", real_file("sst_oisst.nc"));
  run_python(folder, R"(
sst = read(open('name').read(), 'sst')[0, 0].astype('f4')
row, col = np.indices(sst.shape)
write('in.nc', u=np.where(np.cos(col * np.pi / 30) * np.sin(row / 7) > 0.2, np.nan, sst).astype('f4'),
      land=np.isnan(sst).astype('u1'))
)");
  output_of(folder, {chunkrun_binary(), "run", "in.nc:/u", "land=in.nc:/land", "-o", "out.nc",
                     "--stencil", "gap-fill", "--boundary", "x=wrap"});
  run_python(folder,
             "check_gap_fill(read('out.nc', 'u'), read('in.nc', 'u'), read('in.nc', 'land'))");
}

TEST_CASE("files by other programs read as their physical values", "[real-data][slow]") {
  if (!has_real_data()) return;
  struct Known {
    std::string spec;
    std::size_t grids;  // A spec with no dataset stands for all in the file.
    std::vector<std::int64_t> shape;
    int missing;
    double least, greatest, mean;
  };
  const Known known = GENERATE(values<Known>({
      {"dem_trinidad.nc:/data", 1, {1201, 2401}, 0, 4457.52, 14176.16, 7342.649},
      {"sst_oisst.nc:/sst", 1, {1, 1, 90, 180}, 4448, -1.8, 32.97, 12.99408},
      {"sst_oisst_classic.nc:/sst", 1, {1, 1, 90, 180}, 4448, -1.8, 32.97, 12.99408},
      {"goes_cloud_top.nc:/HT", 1, {300, 500}, 57432, 0, 15430.49, 7429.053},
      {"mls_aura.he5:/HDFEOS/SWATHS/IWC/Data Fields/L2gpValue",
       1,
       {3495, 29},
       0,
       -0.1558262,
       0.09101988,
       0.0002416416},
      {"matlab_v73.mat:/var1", 1, {128, 128}, 0, 1.100734e-05, 5, 0.4971305},
      {"old_big_endian.h5:/dset1", 1, {10, 20}, 0, 0, 19, 9.5},
      {"old_big_endian.h5:/dset2", 1, {30, 10}, 0, 0, 9, 4.5},
      {"codecs.h5", 10, {7, 5}, 0, 0, 34, 17},
      {"float16_3d.h5", 6, {7, 5, 3}, 0, 0, 104, 52},
  }));
  const Scratch folder;
  const auto report = [&](const char* command, const std::string& spec) {
    const Exit exit = run_chunkrun(folder, {command, spec, "--json"});
    CAPTURE(spec, exit.err);
    REQUIRE(exit.status == 0);
    return nlohmann::json::parse(exit.out);
  };
  const nlohmann::json info = report("info", real_file(known.spec));
  CHECK(info.at("grids").size() == known.grids);
  for (const nlohmann::json& grid : info.at("grids")) {
    const std::string spec =
        info.at("file").get<std::string>() + ":" + grid.at("dataset").get<std::string>();
    CAPTURE(spec);
    const nlohmann::json stats = report("stats", spec);
    CHECK(stats.at("shape") == known.shape);
    CHECK(stats.at("missing") == known.missing);
    CHECK(stats.at("min").get<double>() == Approx(known.least).epsilon(2e-6));
    CHECK(stats.at("max").get<double>() == Approx(known.greatest).epsilon(2e-6));
    CHECK(stats.at("mean").get<double>() == Approx(known.mean).epsilon(2e-6));
  }
}

TEST_CASE("real files that cannot be read are refused with the remedy", "[real-data]") {
  if (!has_real_data()) return;
  const auto [spec, remedy] = GENERATE(table<std::string, std::string>({
      {"left_open.h5", "h5clear -s"},
      {"sst_oisst.nc", "'/sst'"},
  }));
  const Scratch folder;
  const Exit exit =
      run_chunkrun(folder, {"run", real_file(spec), "-o", "out.h5", "--stencil", "heat"});
  CHECK(exit.status == 2);
  CHECK_THAT(exit.err, Contains(remedy) && !Contains("HDF5-DIAG"));
}

}  // namespace chunkrun::test::tools_real_data
