#include <cmath>
#include <numbers>
#include <numeric>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/failing.hpp"
#include "support/other_tools.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::api_datasets {
namespace {

// A plane that rises 3 m in each cell of 30 m eastwards, in a file that xarray's library wrote.
void write_plane(const Scratch& folder) {
  run_python(folder, R"(
with netCDF4.Dataset("dem.nc", "w") as f:
    for name, values in ("y", 900 - 30.0 * np.arange(20)), ("x", 30.0 * np.arange(24)):
        f.createDimension(name, len(values))
        axis = f.createVariable(name, "f8", (name,))
        axis.units, axis.axis, axis[:] = "m", name.upper(), values
    z = f.createVariable("z", "i2", ("y", "x"))
    z.units, z.scale_factor = "m", np.float32(0.5)
    z[:] = np.tile(3.0 * np.arange(24), (20, 1))
)");
}

const double plane_slope = std::atan(0.1) * 180 / std::numbers::pi;

DatasetSpec spec_in(const Scratch& folder, const std::string& rest) {
  return DatasetSpec::parse((folder / rest).string());
}

}  // namespace

TEST_CASE("a program lists, attaches, simulates and saves with coordinates, as the command does",
          "[api]") {
  if (!has_python()) return;
  const Scratch folder;
  write_plane(folder);
  const DatasetSpec dem = spec_in(folder, "dem.nc");
  const FileInfo info = list_datasets(dem);
  REQUIRE(info.grids.size() == 1);
  CHECK(info.grids[0].dimensions == std::vector<std::string>{"y", "x"});
  CHECK(describe_dataset(spec_in(folder, "dem.nc:/z[2:5]")).sides ==
        std::vector<std::int64_t>{3, 24});
  for (const Companion& axis : read_metadata(dem).companions)
    CHECK(values_of(axis).at(1) == (axis.name == "x" ? 30 : 870));

  std::vector<std::string> warnings;
  ChunkManager manager(
      on_test_device({.on_warning = [&](const std::string& text) { warnings.push_back(text); }}));
  const Stencil terrain = Stencil::load("terrain");
  Fields fields{{"z", GENERATE(true, false) ? attach(manager, dem)
                                            : manager.attach(open_hdf5(dem.file.string()))}};
  add_missing_fields(manager, terrain, fields);
  simulate(manager, terrain, fields, {}).get();
  CHECK(read_all(fields.at("slope")).at(5, 5) == Approx(plane_slope));
  CHECK(warnings.empty());

  GridWriter writer({.history = "a test"});
  Metadata described = metadata_of(fields.at("slope"));
  described.attributes.push_back(number_attribute("limit", 2.5));
  writer.add({"slope", folder / "out.nc"}, fields.at("slope"), {.metadata = described});
  writer.add({"z", folder / "out.nc"}, fields.at("z"), {.type = ElementType::uint8, .nodata = 255});
  CHECK_FALSE(fs::exists(folder / "out.nc"));
  CHECK(writer.commit().at(1).nodata == 255);
  CHECK(run_python(folder, R"(
f = netCDF4.Dataset("out.nc")
print(f["slope"].dimensions, f["z"].dimensions, f["y"][1], f["z"][0, 2], f["z"].units, f["slope"].limit,
      "units" in f["slope"].ncattrs(), f.history)
)") == "('y', 'x') ('y', 'x') 870.0 6 m 2.5 False a test\n");

  save(folder / "all.nc", fields);
  REQUIRE(run_chunkrun(folder, {"run", "dem.nc", "--stencil", "terrain", "-o", "aspect=theirs.nc"})
              .status == 0);
  CHECK(compare(spec_in(folder, "all.nc:/aspect"), spec_in(folder, "theirs.nc")).agrees());
}

TEST_CASE("simulate warns if it has no cell size, and refuses what a require forbids", "[api]") {
  std::string warning;
  ChunkManager manager(
      on_test_device({.on_warning = [&](const std::string& text) { warning = text; }}));
  const Array start = Array::random({9, 11}, 1);
  const Grid u = written_grid(manager, start);
  CHECK_THAT(message_of([&] {
               simulate(manager, Stencil("require min(u) >= 0, \"u is a depth\"; u = u / cell_dx"),
                        {{"u", u}}, {})
                   .get();
             }),
             Contains("u is a depth") && Contains("min(u) = -"));
  CHECK_THAT(warning, Contains("cell_dx") && !Contains("--"));
  CHECK(difference(read_all(u), start) == "");
}

TEST_CASE("a job runs from an array with coordinates into an array and a file", "[api]") {
  const Scratch folder;
  std::vector<std::int16_t> heights(6 * 8);
  for (std::size_t i = 0; i < heights.size(); ++i)
    heights[i] = static_cast<std::int16_t>(3 * (i % 8));
  Metadata place;
  add_axis(place, "y", {150, 120, 90, 60, 30, 0}, {{"units", "m"}});
  add_axis(place, "x", {0, 30, 60, 90, 120, 150, 180, 210}, {{"units", "m"}});
  std::vector<double> slope(heights.size());
  const JobReport report =
      run_job({.inputs = {input_from("", heights, {6, 8}, place)},
               .outputs = {output_to("slope", slope), {"slope", folder / "slope.nc"}},
               .stencil = Stencil::load("terrain"),
               .manager = on_test_device()});
  CHECK(slope[2 * 8 + 3] == Approx(plane_slope));
  CHECK(report.outputs.size() == 1);
  CHECK(read_dataset(folder / "slope.nc", "/slope").cells == slope);
  CHECK(read_series(folder / "slope.nc", "/y").front() == 150);
}

TEST_CASE("a job advances a paged grid in place, and keeps snapshots and samples in arrays",
          "[api][slow]") {
  const Array start = Array::random({70, 90}, 2);
  const Stencil heat = Stencil::load("heat");
  ChunkManager manager(on_test_device({.tile = Shape{13, 17}}));
  const Grid u = written_grid(manager, start);
  Job job{.inputs = {input_from("u", u)},
          .outputs = {output_to("u", u)},
          .stencil = heat,
          .manager = on_test_device({.device_memory = 24 * kibibyte, .tile = Shape{16, 16}}),
          .run = {.steps = 4}};
  REQUIRE(run_job(job).run.plan.window_count > 1);
  const Array end = interpret(heat, {{"u", start}}, 4).at("u");
  CHECK(difference(read_all(u), end) == "");

  std::vector<double> snapshots(2 * start.cells.size());
  std::vector<float> trace(4);
  job.outputs = {output_to("u", snapshots), output_to("trace", trace)};
  job.receivers = {ReceiverSpec::parse("trace=u[5,6]")};
  job.run.every = 2;
  run_job(job);
  CHECK(std::vector(snapshots.begin() + start.shape.cells(), snapshots.end()) == end.cells);
  CHECK(trace.back() == end.at(5, 6));
}

TEST_CASE("cells in memory that do not suit a job are refused", "[api]") {
  std::vector<float> cells(12);
  std::vector<float> too_few(11);
  const auto refusal = [&](const DatasetSpec& output, const DatasetSpec& input) {
    return message_of(
        [&] { run_job({.inputs = {input}, .outputs = {output}, .run = {.steps = 0}}); });
  };
  const DatasetSpec input = input_from("u", cells, {3, 4});
  CHECK_THAT(message_of([&] { input_from("u", cells, {3, 5}); }), Contains("12 cells"));
  CHECK_THAT(refusal(output_to("u", too_few), input), Contains("room for 11"));
  CHECK_THAT(refusal(output_to("u", cells), input), Contains("overlaps an input"));
  CHECK_THAT(refusal(input, input), Contains("cannot be an output"));
  CHECK_THAT(refusal(output_to("u", cells), output_to("u", cells)), Contains("cannot be an input"));
}

TEST_CASE("arrays and grids are compared, summarised and drawn", "[api]") {
  const Scratch folder;
  std::vector<float> ramp(20 * 30);
  std::iota(ramp.begin(), ramp.end(), 0);
  ChunkManager manager(on_test_device());
  const Grid grid = attach(manager, input_from("", ramp, {20, 30})).clone();
  const float odd = 1000;
  grid.write({4, 5, 5, 6}, &odd).get();

  const DatasetComparison result = compare(input_from("", ramp, {20, 30}), input_from("", grid));
  CHECK(result.cells->differing == 1);
  CHECK(result.cells->largest->index == 125);
  CHECK_FALSE(compare(input_from("", ramp, {30, 20}), input_from("", grid)).cells);
  CHECK(summarize(input_from("", ramp, {20, 30}), {}, on_test_device()).figures.mean == 299.5);

  const PictureFacts facts =
      draw(input_from("ramp", grid), folder / "ramp.png", {.longest_side = 400}).picture;
  CHECK(facts.high == 1000);
  CHECK(read_png(folder / "ramp.png").size == facts.size);
}

}  // namespace chunkrun::test::api_datasets
