#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "support/catch.hpp"
#include "support/other_tools.hpp"

namespace chunkrun::test::tools_jobs {
namespace {

using nlohmann::json;

struct JobFolder : Scratch {
  Exit attempt(const Words& arguments) const {
    return run_chunkrun(*this, Words{"run", "--force", "--json"} + arguments);
  }

  Exit run(const Words& arguments) const {
    Exit exit = attempt(arguments);
    CAPTURE(exit.err);
    REQUIRE(exit.status == 0);
    return exit;
  }

  Array result(const std::string& dataset) const { return read_dataset(*this / "out.h5", dataset); }
};

Words outputs_for(const Words& fields) {
  Words words;
  for (const std::string& field : fields) words = words + Words{"-o", field + "=out.h5"};
  return words;
}

}  // namespace

TEST_CASE("one NaN spoils just the windows that hold it", "[jobs][slow]") {
  const JobFolder folder;
  Array ones = Array::filled({9, 9}, 1);
  ones.at(4, 4) = std::nan("");
  write_dataset(folder / "in.h5", "/u", ones);
  std::string text;
  Words fields;
  for (const std::string fold :
       {"mean", "min", "max", "median", "nanmean", "nanmin", "nanmax", "nanmedian"})
    text.append(fields.emplace_back("by_" + fold))
        .append(" = ")
        .append(fold)
        .append("(u[-1..1,-1..1])\n");
  CHECK_THAT(folder.run(Words{"in.h5", "--expr", text} + outputs_for(fields)).err,
             !Contains("warning: the result"));
  for (const std::string& field : fields) {
    Array expected = Array::filled({9, 9}, 1);
    for (std::int64_t i = 0; i < 9 && !field.starts_with("by_nan"); ++i)
      expected.at(3 + i / 3, 3 + i % 3) = std::nan("");
    CAPTURE(field);
    CHECK(difference(folder.result(field), expected) == "");
  }
}

TEST_CASE("an output drops its input's packing, and a narrow type reports what saturated",
          "[jobs][slow]") {
  const JobFolder folder;
  write_dataset(folder / "in.h5", "/u", Array::filled({4, 4}, 30000),
                {.type = H5T_STD_I16LE, .attributes = {{"scale_factor", {0.01}}}});
  const Words job{"in.h5", "--expr", "u = sum(u[-1..1,-1..1])", "-o", "out.h5"};
  const Exit narrow = folder.run(job + Words{"--dtype", "uint8"});
  CHECK(json::parse(narrow.out).at("saturated_cells") == 16);
  CHECK_THAT(narrow.err, Contains("16 cells"));
  CHECK(folder.result("/u").at(1, 1) == 255);
  folder.run(job + Words{"--raw"});
  CHECK(folder.result("/u").at(1, 1) == 270000);
  folder.run(job);
  if (has_python())
    run_python(folder, "np.testing.assert_allclose(read('out.h5', 'u'), 2700, rtol=1e-6)");
}

TEST_CASE("integer fields round to the nearest, and are saved in their type", "[jobs][slow]") {
  const JobFolder folder;
  Array start = Array::filled({5, 27}, 255);
  for (std::int64_t col = 0; col < 27; ++col) start.at(0, col) = col / 9 == 1 ? 1 : 0;
  write_dataset(folder / "in.h5", "/u", start, {.type = H5T_STD_U8LE});
  folder.run(
      Words{"in.h5", "--expr",
            "field a: uint8; field b: uint8; a = mean(u[0,-3..2]); b = mean(u[-1..1,-1..1])"} +
      outputs_for({"a", "b"}));
  CHECK(dataset_has_type(folder / "out.h5", "/a", H5T_STD_U8LE));
  // Three ones in six is a tie, which goes to the even 0.
  for (std::int64_t col = 0; col < 27; ++col)
    CHECK(folder.result("/a").at(0, col) == (col >= 10 && col <= 17 ? 1 : 0));
  CHECK(folder.result("/b").at(3, 5) == 255);
}

TEST_CASE("slope and aspect follow the cells' size and direction", "[jobs][slow]") {
  if (!has_python()) return;
  const JobFolder folder;
  run_python(folder, R"(
def save(file, z, y, x, units=('m', 'm')):
    with netCDF4.Dataset(file, 'w') as dataset:
        for name, values, unit in zip('yx', (y, x), units):
            dataset.createDimension(name, len(values))
            dataset.createVariable(name, 'f8', name)[:] = values
            dataset[name].units = unit
        dataset.createVariable('z', 'f4', ('y', 'x'))[:] = z
y = 25.0 * np.arange(5)
save('rising.nc', y[:, None] + 0 * y, y, y)
save('falling.nc', y[::-1, None] + 0 * y, y[::-1], y)
save('corner.nc', np.diag([80.0, 0, 0]), [20, 10, 0], [0, 10, 20])
degrees = np.arange(5) * 1e-3
save('globe.nc', 0 * y[:, None] + np.radians(degrees) * 6371008.8 / 2, 59.998 + degrees, degrees, ('degrees_north', 'degrees_east'))
)");
  const auto terrain_of = [&](const std::string& file) {
    folder.run(Words{file, "--stencil", "terrain"} + outputs_for({"slope", "aspect", "hillshade"}));
    return std::array{folder.result("/slope"), folder.result("/aspect"),
                      folder.result("/hillshade")};
  };
  const auto rising = terrain_of("rising.nc");
  const auto falling = terrain_of("falling.nc");
  CHECK(rising[0].at(2, 2) == Approx(45));
  CHECK(rising[1].at(2, 2) == 180);
  for (std::int64_t row = 0; row < 5; ++row) {
    for (std::size_t product = 0; product < 3; ++product)
      CHECK(rising[product].at(row, 2) == falling[product].at(4 - row, 2));
  }
  const auto corner = terrain_of("corner.nc");
  CHECK(corner[0].at(1, 1) == Approx(54.73561));
  CHECK(corner[1].at(1, 1) == Approx(135));
  CHECK(std::isnan(corner[1].at(2, 2)));
  const auto globe = terrain_of("globe.nc");
  CHECK(globe[0].at(2, 2) == Approx(45).margin(1e-3));
  CHECK(globe[1].at(2, 2) == Approx(270));
}

TEST_CASE("a glider crosses the corners of a torus", "[jobs][slow]") {
  const JobFolder folder;
  Array glider = Array::filled({8, 8}, 0);
  glider.at(0, 1) = glider.at(1, 2) = glider.at(2, 0) = glider.at(2, 1) = glider.at(2, 2) = 1;
  write_dataset(folder / "in.h5", "/u", glider);
  const Words job{"in.h5", "-o",     "out.h5", "--stencil", "life", "--boundary",
                  "wrap",  "--tile", "3x3",    "--epoch",   "2",    "--device-memory",
                  "4K"};
  folder.run(job + Words{"--steps", "16"});
  CHECK(folder.result("/u").at(4, 5) == 1);
  folder.run(job + Words{"--steps", "32"});
  CHECK(difference(folder.result("/u"), glider) == "");
}

TEST_CASE("the filters are SciPy's, and the solvers NumPy's", "[jobs][slow]") {
  if (!has_python()) return;
  const JobFolder folder;
  write_dataset(folder / "in.h5", "/u", Array::random({21, 37}, 1));
  folder.run({"in.h5", "-o", "gaussian.h5", "--stencil", "gaussian", "--set", "sigma=1.7",
              "--boundary", "reflect"});
  folder.run({"in.h5", "-o", "median.h5", "--stencil", "median", "--set", "radius=2", "--boundary",
              "mirror"});
  folder.run({"in.h5", "-o", "sobel.h5", "--stencil", "sobel"});
  folder.run({"in.h5", "-o", "v=react.h5", "--stencil", "gray-scott", "--boundary", "wrap"});
  folder.run({"in.h5", "f=in.h5", "-o", "poisson.h5", "--stencil", "poisson", "--set", "dx=0.5"});
  run_python(folder, R"(
from scipy import ndimage
u = read('in.h5', 'u')
close = lambda a, b: np.testing.assert_allclose(a, b, rtol=0, atol=2e-5)
close(read('gaussian.h5', 'u'), ndimage.gaussian_filter(u, 1.7, mode='reflect'))
np.testing.assert_array_equal(read('median.h5', 'u'), ndimage.median_filter(u, 5, mode='mirror'))
close(read('sobel.h5', 'u'), np.hypot(*(ndimage.sobel(u, axis, mode='nearest') for axis in (0, 1))))
v = (1 - u) / 2
close(read('react.h5', 'v'), v + 0.08 * ndimage.laplace(v, mode='wrap') + u * v * v - 0.095 * v)
solved = read('poisson.h5', 'u')
close(ndimage.laplace(solved)[1:-1, 1:-1], 0.25 * u[1:-1, 1:-1])
np.testing.assert_array_equal(solved[0], u[0])
)");
}

TEST_CASE("each slice of a stack runs and stops by itself, with its snapshots and samples",
          "[jobs][slow]") {
  if (!has_python()) return;
  const JobFolder folder;
  run_python(folder, R"(
write('in.h5', u=np.arange(6, dtype='f4').reshape(2, 3, 1, 1) + np.zeros((4, 5), 'f4'), gain=np.full((4, 5), 2, 'f4'),
      pulse=np.arange(40.0))
)");
  const Words job{"in.h5:/u",
                  "gain=in.h5:/gain",
                  "--expr",
                  "u = u + gain",
                  "--until",
                  "min(u) >= 10",
                  "--check-every",
                  "1",
                  "--steps",
                  "40",
                  "--source",
                  "u@3,4=in.h5:/pulse",
                  "--receivers",
                  "heard=u[-1,::-2]",
                  "-o",
                  "heard=out.h5",
                  "-o",
                  "out.h5"};
  const json report = json::parse(folder.run(job).out);
  CHECK(report.at("slices") == 6);
  CHECK(report.at("steps") == 5);
  CHECK(report.at("converged") == true);
  fs::rename(folder / "out.h5", folder / "last.h5");
  CHECK_THAT(folder.run(job + Words{"--every", "2"}).err, Contains("last 1 of the 5 steps"));
  run_python(folder, R"(
nan = np.nan
same = np.testing.assert_array_equal
same(read('last.h5', 'u')[:, :, 0, 0], [[10, 11, 10], [11, 10, 11]])
same(read('out.h5', 'u')[:, :, :, 0, 0], [[[4, 5, 6], [7, 8, 9]], [[8, 9, 10], [11, nan, nan]]])
heard = read('out.h5', 'heard')
assert heard.shape == (2, 3, 5, 3)
same(heard[0, 0].T, [[2, 5, 9, 14, 20], [2, 4, 6, 8, 10], [2, 4, 6, 8, 10]])
same(heard[1, 2, :, 1], [7, 9, 11, nan, nan])
assert 'min(u) >= 10' in netCDF4.Dataset('out.h5').history
)");
}

TEST_CASE("a run that blows up warns, and one that does not settle says so", "[jobs][slow]") {
  const JobFolder folder;
  write_dataset(folder / "in.h5", "/u", Array::random({5, 5}, 1));
  const Words job{"in.h5",
                  "-o",
                  "out.h5",
                  "--kernel",
                  "general",
                  "--expr",
                  "param keep = 0; u = u * 1e10 - u * keep",
                  "--set"};
  CHECK_THAT(folder.run(job + Words{"keep=0", "--steps", "3"}).err,
             !Contains("warning: the result"));
  CHECK_THAT(folder.run(job + Words{"keep=0", "--steps", "4"}).err, Contains("has infinities"));
  CHECK_THAT(folder.run(job + Words{"keep=1", "--steps", "9"}).err, Contains("has NaNs"));
  const Exit unsettled =
      folder.attempt({"in.h5", "f=in.h5", "-o", "out.h5", "--stencil", "poisson", "--steps", "2"});
  CHECK(unsettled.status == 3);
  CHECK_THAT(unsettled.err, Contains("did not hold within 2 steps"));
}

TEST_CASE("a job whose parts do not fit together is refused", "[jobs][slow]") {
  const JobFolder folder;
  write_dataset(folder / "in.h5", "/u", Array::filled({4, 6}, 7000));
  const Words heat{"in.h5", "-o", "out.h5", "--stencil", "heat"};
  const auto [arguments, cause] = GENERATE_REF(table<Words, std::string>({
      {heat + Words{"--every", "2"}, "would keep nothing"},
      {heat + Words{"--source", "u=1"}, "FIELD@ROW,COL=SERIES"},
      {heat + Words{"--source", "u@4,0=1"}, "outside the 4x6 grid"},
      {heat + Words{"--source", "v@0,0=1"}, "'v' is not one"},
      {heat + Words{"--source", "u@0,0=stepp"}, "stepp"},
      {heat + Words{"--source", "u@0,0=in.h5:/u[0]", "--steps", "7"}, "has 6 values"},
      {heat + Words{"--receivers", "r=u[0,:]"}, "-o r=FILE"},
      {heat + Words{"--receivers", "u=u[0,:]"}, "is taken"},
      {heat + Words{"--receivers", "r=u[9,:]", "-o", "r=out.h5"}, "the receivers 'r'"},
      {heat + Words{"--boundary", "v/wrap"}, "unknown field 'v'"},
      {heat + Words{"--trace", "in.h5"}, "also an input"},
      {heat + Words{"--trace", "out.h5"}, "cannot be both"},
      {heat + Words{"-o", "more.h5:/u[0]"}, "cannot have a slice"},
      {{"velocity=in.h5", "-o", "out.h5", "--stencil", "acoustic"}, "at most 0.5546"},
  }));
  const Exit exit = folder.attempt(arguments);
  CHECK(exit.status == 2);
  CHECK_THAT(exit.err, Contains(cause));
  CHECK(folder.names() == Words{"in.h5"});
}

TEST_CASE("plan foretells a run, and a trace shows its parts", "[jobs]") {
  const JobFolder folder;
  write_dataset(folder / "in.h5", "/u", Array::random({300, 200}, 1));
  const Words job{"in.h5", "-o",      "out.h5", "--stencil",       "heat", "--steps",
                  "24",    "--epoch", "8",      "--device-memory", "256K"};
  const json plan =
      json::parse(output_of(folder, Words{chunkrun_binary(), "plan", "--json"} + job));
  CHECK(folder.names() == Words{"in.h5"});
  const json report = json::parse(folder.run(job + Words{"--trace", "trace.json"}).out);
  CHECK(plan.at("plan") == report.at("plan"));
  CHECK(plan.at("epochs") == 3);
  CHECK(plan.at("cells_computed").get<double>() ==
        Approx(report.at("cells_computed").get<double>()).epsilon(0.01));
  CHECK(plan.at("bytes_up") >= report.at("devices").at(0).at("bytes_up"));
  std::multiset<std::string> names;
  const json trace = json::parse(read_file(folder / "trace.json"));
  for (const json& event : trace.at("traceEvents"))
    names.insert(event.at("name").get<std::string>());
  CHECK(names.count("steps") >= 3 * plan.at("plan").at("windows").get<std::size_t>());
  CHECK(names.contains("read"));
  CHECK(names.contains("write"));

  const json huge = json::parse(output_of(
      folder, {chunkrun_binary(), "plan", "--json", "--size", "200000", "--stencil", "heat",
               "--steps", "99999", "--host-memory", "1G", "--device-memory", "1G"}));
  CHECK(huge.at("scratch_bytes") > 160e9);
}

TEST_CASE("a job runs where the home folder cannot be written", "[jobs][slow]") {
  const JobFolder folder;
  write_dataset(folder / "in.h5", "/u", Array::filled({4, 6}, 1));
  const Exit exit =
      run_chunkrun(folder, {"run", "in.h5", "-o", "out.h5", "--stencil", "mean5"},
                   {"-u", "CHUNKRUN_CACHE_DIR", "-u", "XDG_CACHE_HOME", "-u", "POCL_CACHE_DIR",
                    "HOME=in.h5", "TMPDIR=" + folder.path().string()});
  CAPTURE(exit.err);
  CHECK(exit.status == 0);
}

TEST_CASE("stencils lists each built-in with its help and params", "[jobs]") {
  const JobFolder folder;
  const json listed =
      json::parse(output_of(folder, {chunkrun_binary(), "stencils", "--json"})).at("stencils");
  CHECK(listed.size() == Stencil::built_in_names().size());
  for (const json& stencil : listed) {
    CHECK(stencil.at("help") != "");
    for (const json& param : stencil.at("params")) CHECK(param.at("help") != "");
  }
  CHECK(output_of(folder, {chunkrun_binary(), "stencils", "heat"}) == Stencil::load("heat").text());
}

}  // namespace chunkrun::test::tools_jobs
