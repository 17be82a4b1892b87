#include <sstream>
#include <test_texts.hpp>

#include "support/catch.hpp"
#include "support/full_run.hpp"
#include "support/other_tools.hpp"

namespace chunkrun::test::tools_tutorials {
namespace {

// The indented lines of the tutorial's page.
std::string commands_of(const std::string& tutorial) {
  std::istringstream page{std::string(embedded_text(test_texts, "tutorial-" + tutorial))};
  std::string commands;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("    ")) commands += line + "\n";
  }
  return commands;
}

void run_script(const Scratch& folder, const std::string& commands) {
  output_of(folder,
            {"sh", "-ec", "PATH=$0:$PATH\n" + commands, fs::path(chunkrun_binary()).parent_path()});
}

}  // namespace

TEST_CASE("the terrain tutorial gives gdaldem's slopes and a priority flood's fill",
          "[tutorials][slow]") {
  if (!has_program("gdaldem")) return;
  const Scratch folder;
  std::string commands = commands_of("terrain");
  // The flood that checks the fill is slow, in Python.
  const std::string_view shape = "900x1200";
  if (!is_full_run()) commands.replace(commands.find(shape), shape.size(), "300x400");
  run_script(folder, commands);
  CHECK(read_png(folder / "hillshade.png").size.cols == 1100);
  if (!has_python()) return;
  for (const std::string product : {"slope", "aspect", "hillshade"})
    output_of(folder, {"gdaldem", product, "-q", "dem.tif", "gdal-" + product + ".tif"});
  run_python(folder, R"(
from osgeo import gdal
cells = lambda name: gdal.Open(name + '.tif').ReadAsArray()
ours, theirs = ({name: cells(prefix + name)[1:-1, 1:-1].astype('f8') for name in ('slope', 'aspect', 'hillshade')}
                for prefix in ('', 'gdal-'))
assert ours['slope'].max() > 30
np.testing.assert_allclose(ours['slope'], theirs['slope'], rtol=0, atol=0.001)
assert abs((ours['aspect'] - theirs['aspect'] + 180) % 360 - 180)[ours['slope'] > 1].max() < 0.05
np.testing.assert_allclose(ours['hillshade'], theirs['hillshade'], rtol=0, atol=1)
np.testing.assert_array_equal(cells('filled'), priority_flood(cells('dem')))
assert 4 < cells('rivers').max() <= np.log10(cells('dem').size)
lakes = gdal.Open('lakes.tif')
assert lakes.GetGeoTransform() == (0, 30, 0, 30 * lakes.RasterYSize, 0, -30) and lakes.GetRasterBand(1).GetUnitType() == 'm'
assert lakes.GetMetadataItem('LAYOUT', 'IMAGE_STRUCTURE') == 'COG'
)");
}

TEST_CASE("the ocean tutorial gives a direct solve's fill, as does the built-in on a large hole",
          "[tutorials][slow]") {
  const Scratch folder;
  run_script(folder, commands_of("ocean"));
  CHECK(read_png(folder / "filled.png").size.cols == 1100);
  if (!has_python()) return;
  run_python(folder, R"(
check_gap_fill(read('filled.nc', 'sst'), read('cloudy.nc', 'cloudy'), read('cloudy.nc', 'land'))
np.testing.assert_allclose(read('five-degrees.nc', 'sst'), block_fold('mean', read('filled.nc', 'sst'), 5, 5), 1e-6)
row, col = np.indices((310, 310))
u = np.where(np.hypot(row - 155, col - 155) < 150, np.nan, 15 + 15 * np.sin(row / 50) * np.cos(col / 70))
write('hole.nc', u=u.astype('f4'))
)");
  run_script(folder, "chunkrun run hole.nc --stencil gap-fill --boundary x=wrap -o whole.nc");
  run_python(folder,
             "check_gap_fill(read('whole.nc', 'u'), read('hole.nc', 'u'), np.zeros((310, 310)))");
}

TEST_CASE("the seismic tutorial gives NumPy's traces, with the same bits under a small budget",
          "[tutorials][slow]") {
  const Scratch folder;
  const std::string commands = commands_of("seismic");
  run_script(folder, commands);
  const Scratch paged;
  run_script(paged,
             "chunkrun() { [ $1 = plot ] || command chunkrun \"$@\" --device-memory 1MiB --devices "
             "0,0; }\n" +
                 commands);
  for (const std::string dataset : {"shot.h5:/traces", "shot.h5:/snapshots"})
    CHECK(run_chunkrun(folder, {"diff", dataset, paged / dataset}).status == 0);
  if (!has_python()) return;
  run_python(folder, R"(
traces, snapshots = read('shot.h5', 'traces'), read('shot.h5', 'snapshots')
assert traces.shape == (1600, 340) and snapshots.shape == (8, 200, 400) and traces.max() > 1
assert list(read('shot.h5', 'step')) == list(range(200, 1601, 200))
assert list(read('shot.h5', 'traces_col')) == list(range(30, 370))
for step, u in enumerate(ricker_shot(read('model.h5', 'velocity'), 1600, (32, 200))):
    assert abs(traces[step] - u[32, 30:370]).max() < 2e-5 * traces.max()
    assert step % 200 != 199 or abs(snapshots[step // 200] - u).max() < 2e-5 * traces.max()
)");
}

TEST_CASE("the 3D seismic tutorial hears the direct wave on time", "[tutorials][slow]") {
  const Scratch folder;
  run_script(folder, commands_of("seismic-3d"));
  CHECK(read_png(folder / "section.png").size.cols == 1100);
  if (!has_python()) return;
  run_python(folder, R"(
traces, cols = read('shot.h5', 'traces'), read('shot.h5', 'traces_col')
assert traces.shape == (400, 88) and set(read('shot.h5', 'traces_plane')) == {18}
seconds = 0.1 + 10 * np.hypot(cols - 60, 10) / 1500
np.testing.assert_allclose(traces.argmax(axis=0)[20:-20] * 0.0015, seconds[20:-20], rtol=0, atol=0.004)
)");
}

TEST_CASE("the shallow water tutorial keeps its mass and loses energy", "[tutorials][slow]") {
  const Scratch folder;
  run_script(folder, commands_of("water"));
  CHECK(read_png(folder / "energy.png").size.cols == 1100);
  if (!has_python()) return;
  run_python(folder, R"(
row, col = np.indices((300, 450))
start = 300 * 450 + np.count_nonzero(np.hypot(row - 120, col - 135) < 37.5)
mass, energy = read('tank.h5', 'mass'), read('tank.h5', 'energy')
assert mass.shape == (600,) and (np.diff(energy) < 0).all()
np.testing.assert_allclose([*mass, read('tank.h5', 'h').sum()], start, rtol=1e-7)
np.testing.assert_allclose(read('tank.h5', 'next_dt')[0], 0.45 / np.sqrt(2 * 9.81), rtol=0.15)
wet = read('flood.h5', 'wet')
assert wet[0] < 0.5 and wet[-1] == 1 and (np.diff(wet) >= 0).all()
np.testing.assert_allclose(read('flood.h5', 'mass'), read('dam.h5', 'h').sum(), rtol=1e-6)
)");
}

TEST_CASE("the focal tutorial gives NumPy's statistics", "[tutorials][slow]") {
  const Scratch folder;
  run_script(folder, commands_of("focal"));
  CHECK(read_png(folder / "landforms.png").size.cols == 1100);
  if (!has_python()) return;
  run_python(folder, R"(
# The corner holds part of the lake, and its windows end before the far sides of the piece.
z, classes = read('dem.nc', 'z')[:130, :130], read('classes.nc', 'landform')[:130, :130]
assert np.isnan(z[:80, :80]).any()
def check(got, expected):
    np.testing.assert_allclose(got[:80, :80], expected[:80, :80], rtol=0, atol=0.01)
for name, fold in (('mean', np.nanmean), ('std', np.nanstd)):
    check(read('focal.nc', name), focal(fold, z, disk(10), 'constant:nan'))
relief = focal(np.nanmax, z, box(25), 'constant:nan') - focal(np.nanmin, z, box(25), 'constant:nan')
check(read('relief.nc', 'relief'), relief)
commonest = focal(nanmode, classes, box(3), 'constant:nan')
check(read('landforms.nc', 'landform'), np.where(np.isnan(z), np.nan, commonest))
assert set(np.unique(classes[~np.isnan(z)])) == {-1, 0, 1}
)");
}

}  // namespace chunkrun::test::tools_tutorials
