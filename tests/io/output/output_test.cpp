#include <fmt/format.h>

#include <chunkrun/io/input_dataset.hpp>
#include <chunkrun/io/output_file.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/other_tools.hpp"

namespace chunkrun::test::io_output {
namespace {

using Sides = std::vector<std::int64_t>;

// Gives the sink the blocks that it asks for, from the last to the first.
void pour(TileSource& source, const std::shared_ptr<TileSink>& sink) {
  const Shape grid = source.shape();
  const Shape block = sink->begin(grid, source.type(), {64, 64});
  std::vector<double> cells(block.cells());
  for (std::int64_t top = round_down(grid.rows - 1, block.rows); top >= 0; top -= block.rows) {
    for (std::int64_t left = 0; left < grid.cols; left += block.cols) {
      const Box box = Box{top, left, top + block.rows, left + block.cols}.clipped(Box::of(grid));
      source.read(box, cells.data());
      sink->write(box, cells.data());
    }
  }
}

void copy(const fs::path& file, const std::string& dataset, const char* slice, OutputFile& output,
          const std::string& name) {
  const InputDataset input(file, dataset, {.slice = Slice::parse(slice)});
  const Sides sides = input.sides();
  const auto added = output.add(name, {.compression = Compression::parse("gzip"),
                                       .metadata = input.metadata(),
                                       .leading_sides = {sides.begin(), sides.end() - 2}});
  for (std::int64_t i = 0; i < input.slice_count(); ++i)
    pour(*input.source(ElementType::float32, i), added->slice(i));
}

// Packed heights in UTM zone 13 north, with bounds, a 2D coordinate and three times.
void write_survey(const Scratch& folder) {
  run_python(folder, R"(
with netCDF4.Dataset('in.nc', 'w') as f:
    f.history, f.title = 'surveyed', 'Höhe "über"\nNN'
    for name, size in [('time', None), ('y', 20), ('x', 30), ('ends', 2)]:
        f.createDimension(name, size)
    def add(name, kind, dimensions, values, fill=None, **attributes):
        v = f.createVariable(name, kind, dimensions, fill_value=fill)
        v[...] = values
        v.setncatts(attributes)
    y, x = 4100000 - 30 * np.arange(20), 500000 + 30 * np.arange(30)
    add('time', 'i4', 'time', [10, 20, 30], units='days since 2000-01-01')
    add('y', 'f8', 'y', y, units='m', standard_name='projection_y_coordinate')
    add('x', 'f8', 'x', x, units='m', standard_name='projection_x_coordinate', bounds='x_ends')
    add('x_ends', 'f8', ('x', 'ends'), x[:, None] + [-15, 15])
    add('depth', 'f4', ('y', 'x'), np.arange(600).reshape(20, 30))
    add('crs', 'i4', (), 0, grid_mapping_name='transverse_mercator', false_easting=500000.0,
        false_northing=0.0, longitude_of_central_meridian=-105.0, latitude_of_projection_origin=0.0,
        scale_factor_at_central_meridian=0.9996, semi_major_axis=6378137.0,
        inverse_flattening=298.257223563, GeoTransform='499985 30 0 4100015 0 -30')
    add('z', 'i2', ('time', 'y', 'x'), np.arange(1800).reshape(3, 20, 30), 700, units='m',
        scale_factor=0.5, valid_max=np.int16(1790), grid_mapping='crs', coordinates='depth')
)");
}

}  // namespace

TEST_CASE("netCDF4-python and h5py see a slice with its part of the coordinates", "[io]") {
  if (!has_python()) return;
  const Scratch folder;
  write_survey(folder);
  OutputFile output(folder / "out.nc", IfExists::refuse);
  copy(folder / "in.nc", "z", "[1:,2:15:3,::-2]", output, "z");
  copy(folder / "in.nc", "z", "[1:,2:15:3,::-2]", output, "group/twin");
  copy(folder / "in.nc", "z", "[1,:4]", output, "other");
  output.add_history("chunkrun 'ran'");
  output.commit();
  CHECK(describe_file(folder / "out.nc").format == "NetCDF-4");
  run_python(folder, R"(
same = np.testing.assert_array_equal
a, b = netCDF4.Dataset('in.nc'), netCDF4.Dataset('out.nc')
z, y, x = b['z'], slice(2, 15, 3), slice(None, None, -2)
assert z.dimensions == b['group/twin'].dimensions == ('time', 'y', 'x')
same(z[:].filled(np.nan), a['z'][:][1:, y, x].filled(np.nan))
assert (z.units, z.grid_mapping, z.coordinates) == ('m', 'crs', 'depth')
assert not {'scale_factor', 'valid_max'} & set(z.ncattrs())
same(b['time'][:], [20, 30])
same(b['y'][:], a['y'][:][y])
same(b['x'][:], a['x'][:][x])
same(b[b['x'].bounds][:], a['x_ends'][:][x, ::-1])
same(b['depth'][:], a['depth'][:][y, x])
assert b['time'].units == a['time'].units and b['crs'].false_easting == 500000
assert b.history == "surveyed\nchunkrun 'ran'" and b.title == a.title

other = b['other']
same(other[:].mask, a['z'][1, :4].mask)
assert other[:].mask.sum() == 1
same(b[other.dimensions[0]][:], a['y'][:4])
assert [b[name][...] for name in other.coordinates.split() if name.startswith('time')] == [20]
expected = z[:].filled(np.nan)
b.close()

with h5py.File('out.nc') as f:
    same(f['z'][:], expected)
    same(f['z'].dims[1][0][:], a['y'][:][y])
    assert f['z'].compression == 'gzip' and f['z'].shuffle
with netCDF4.Dataset('out.nc', 'a') as b:
    b.createVariable('added', 'f4', ('y', 'x'))[:] = 1
)");
}

TEST_CASE("ncdump and GDAL place a slice where it is on the ground", "[io]") {
  if (!has_python() || !has_program("ncdump") || !has_program("gdalinfo")) return;
  const Scratch folder;
  write_survey(folder);
  OutputFile output(folder / "out.nc", IfExists::refuse);
  copy(folder / "in.nc", "z", "[1,2:12,10::2]", output, "z");
  output.commit();
  CHECK_THAT(output_of(folder, {"ncdump", "out.nc"}),
             Contains("float z(y, x)") && Contains("z:grid_mapping = \"crs\"") &&
                 Contains("x = 500300, 500360") && Contains("335, 336") && !Contains("phony"));
  const auto gdal =
      nlohmann::json::parse(output_of(folder, {"gdalinfo", "-json", "-mm", "NETCDF:out.nc:z"}));
  CHECK(gdal.at("geoTransform") == nlohmann::json{500270, 60, 0, 4099955, 0, -30});
  CHECK_THAT(gdal.at("coordinateSystem").at("wkt").get<std::string>(),
             Contains("Transverse Mercator") && Contains("-105"));
  CHECK(gdal.at("bands").at(0).at("unit") == "m");
  CHECK(gdal.at("bands").at(0).at("computedMin") == 335);
}

TEST_CASE("every type and codec reads back, with NaNs missing and overflows counted", "[io]") {
  using enum ElementType;
  const Scratch folder;
  Array array = Array::filled({150, 300}, 0);
  for (std::size_t i = 0; i < array.cells.size(); ++i) array.cells[i] = (i % 200) * 0.5;
  Array rounded = array;
  for (double& cell : rounded.cells) cell = std::nearbyint(cell);
  array.at(149, 299) = rounded.at(149, 299) = NAN;
  for (const char* codec : {"none", "gzip:1", "zstd"}) {
    for (const ElementType type :
         {int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16, float32, float64}) {
      CAPTURE(codec, name_of(type));
      const fs::path file = folder / fmt::format("{}-{}.nc", codec, name_of(type));
      OutputFile output(file, IfExists::refuse);
      const auto added = output.add("u", {type, Compression::parse(codec)});
      pour(*source_of(array), added->slice());
      output.commit();
      CHECK(added->saturated_cells() == 0);
      const InputDataset input(file);
      CHECK(input.stored_type() == type);
      CHECK(difference(read_all(*input.source(float64)), is_integer(type) ? rounded : array) == "");
    }
  }
  OutputFile output(folder / "over.nc", IfExists::refuse);
  const auto added = output.add("u", {int8});
  pour(*source_of({{1, 4}, {-500, 3, INFINITY, 127}}), added->slice());
  output.commit();
  CHECK(added->saturated_cells() == 2);
  CHECK(read_dataset(folder / "over.nc", "u").cells == std::vector<double>{-128, 3, 127, 127});
  CHECK_THAT(message_of([] { Compression::parse("gzip:10"); }), Contains("9"));
  CHECK_THAT(message_of([] { Compression::parse("lzma"); }), Contains("zstd"));
}

TEST_CASE("an integer output's fill value never hides a valid cell", "[io]") {
  if (!has_python()) return;
  const Scratch folder;
  // The NaN is written before the chunk that holds the first choices of fill.
  Array array = Array::filled({300, 300}, 1);
  array.at(0, 0) = 255;
  array.at(0, 1) = 254;
  array.at(299, 299) = NAN;
  OutputFile output(folder / "out.nc", IfExists::refuse);
  for (const char* codec : {"none", "gzip"})
    pour(*source_of(array),
         output.add(codec, {ElementType::uint8, Compression::parse(codec)})->slice());
  pour(*source_of(Array::filled({3, 3}, 255)), output.add("full", {ElementType::uint8})->slice());
  output.commit();
  run_python(folder, R"(
f = netCDF4.Dataset('out.nc')
for u in f['none'][:], f['gzip'][:]:
    assert np.argwhere(u.mask).tolist() == [[299, 299]] and u[0, :3].tolist() == [255, 254, 1]
assert f['full'][:].tolist() == [[255] * 3] * 3
)");
}

TEST_CASE("a growing axis ends where it is cut, and what was not written is missing", "[io]") {
  const Scratch folder;
  const Array array = Array::random({40, 5}, 4);
  OutputFile output(folder / "out.nc", IfExists::refuse);
  const auto frames = output.add("frames", {.leading_sides = {1000}, .growing_axis = 0});
  for (const int frame : {0, 2, 5}) pour(*source_of(array), frames->slice(frame));
  frames->truncate(3);
  const auto traces =
      output.add("traces", {.compression = Compression::parse("zstd"), .growing_axis = 0});
  pour(*source_of(array), traces->slice());
  traces->truncate(7);
  output.commit();
  const InputDataset input(folder / "out.nc", "frames");
  CHECK(input.sides() == Sides{3, 40, 5});
  CHECK(difference(read_all(*input.source(ElementType::float32, 1)), Array::filled({40, 5}, NAN)) ==
        "");
  CHECK(difference(read_all(*input.source(ElementType::float32, 2)), array) == "");
  CHECK(
      difference(read_all(*InputDataset(folder / "out.nc", "traces").source(ElementType::float32)),
                 {{7, 5}, {array.cells.begin(), array.cells.begin() + 35}}) == "");
}

}  // namespace chunkrun::test::io_output
