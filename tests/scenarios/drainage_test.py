"""`drain` and `label`, between files that other programs write and read."""

import hashlib
from pathlib import Path

from harness import Scenario, main, np, references, save_h5, xr
from rasters import UTM, noise, opened, samples, save_raster
from scipy import ndimage

PRODUCTS = ["filled", "direction", "accumulation", "basins"]
# Southwards and eastwards, for the codes 1, 2, 4 and so on.
STEPS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]


def beside(cells, down, right):
    rows, cols = cells.shape
    padded = np.pad(cells.astype("f8"), 1, constant_values=np.nan)
    return padded[1 + down : 1 + down + rows, 1 + right : 1 + right + cols]


class Drainage(Scenario):
    def drain(self, arguments, **options):
        outputs = " ".join(f"-o {name}=flow.nc" for name in PRODUCTS)
        self.chunkrun(f"drain {arguments} {outputs} --force", **options)
        return xr.load_dataset("flow.nc")

    def check(self, flow, width, height):
        """Row 0 is north. The cells' lengths may be columns of values."""
        filled, direction, accumulation, basins = (np.asarray(flow[name]) for name in PRODUCTS)
        valid = ~np.isnan(filled)
        for cells in (direction, accumulation, basins):
            np.testing.assert_array_equal(~np.isnan(cells), valid)
        slopes = np.array(
            [(filled - beside(filled, r, c)) / np.hypot(r * height, c * width) for r, c in STEPS]
        )
        is_shore = np.isnan(slopes).any(0)
        slopes = np.nan_to_num(slopes, nan=-1)
        falls = slopes.max(0) > 0
        np.testing.assert_array_equal(direction[falls], 2 ** slopes.argmax(0)[falls])
        outlets = direction == 0
        np.testing.assert_array_equal(outlets, valid & is_shore & ~falls)
        self.assertEqual(accumulation[outlets].sum(dtype="f8"), valid.sum())
        np.testing.assert_array_equal(basins[outlets], 1 + np.arange(outlets.sum()))
        inflow = np.zeros(filled.shape)
        for bit, (down, right) in enumerate(STEPS):
            goes = direction == 2**bit
            np.testing.assert_array_equal(beside(basins, down, right)[goes], basins[goes])
            self.assertTrue((beside(filled, down, right)[goes] <= filled[goes]).all())
            inflow += np.nan_to_num(beside(np.where(goes, accumulation, 0), -down, -right))
        # No loop could satisfy this.
        np.testing.assert_array_equal(accumulation[valid], 1 + inflow[valid])

    def test_rasters_keep_their_place_and_their_missing_cells(self):
        heights = noise(70, 90, dtype="i2") // 8
        heights[20:30, 40:45] = -99
        transform = (*UTM[:5], -10.0)
        save_raster("dem.tif", heights, transform, NoDataValue=-99)
        outputs = " ".join(f"-o {name}={name}.tif" for name in PRODUCTS)
        report = self.report(f"drain dem.tif {outputs} --tile 32x16 --compress gzip")
        flow = {}
        for name, dtype in zip(PRODUCTS, ["float32", "uint8", "uint32", "uint32"], strict=True):
            with opened(f"{name}.tif") as raster:
                self.assertEqual((raster.dtypes[0], raster.crs.to_epsg()), (dtype, 32632))
                self.assertEqual(raster.transform.to_gdal(), transform)
                flow[name] = raster.read(1, masked=True).astype("f8").filled(np.nan)
        given = np.where(heights == -99, np.nan, heights)
        np.testing.assert_array_equal(flow["filled"], references.priority_flood(given))
        self.check(flow, 30, 10)
        self.assertEqual(report["outlets"], np.nanmax(flow["basins"]))
        self.assertEqual(report["raised_cells"], (flow["filled"] > given).sum())
        self.check(self.drain("dem.tif --cell-size 2,7"), 2, 7)

    def test_directions_follow_the_files_north_and_its_latitudes(self):
        lat, lon = np.arange(80.0, 20, -1), np.arange(50.0)
        dem = xr.DataArray(noise(60, 50) // 10, {"lat": lat, "lon": lon}, name="z")
        dem.lat.attrs["units"], dem.lon.attrs["units"] = "degrees_north", "degrees_east"
        dem.attrs["units"] = "m"
        dem.to_netcdf("dem.nc")
        flow = self.drain("dem.nc")
        self.assertEqual(flow.filled.units, "m")
        self.assertNotIn("units", flow.accumulation.attrs)
        text = "dx = 0 * z + abs(cell_dx); dy = 0 * z + abs(cell_dy)"
        self.chunkrun(f"run z=dem.nc --expr '{text}' --precision float64 -o dx=s.nc -o dy=s.nc")
        sizes = references.read("s.nc", "dx"), references.read("s.nc", "dy")
        self.assertGreater(sizes[0][-1, 0] / sizes[0][0, 0], 5)
        self.check(flow, *sizes)
        for turned in (dem[::-1], dem[:, ::-1], dem.T, dem.T[::-1, ::-1]):
            turned.to_netcdf("turned.nc")
            again = self.drain("turned.nc --tile 16x9").transpose("lat", "lon").reindex_like(dem)
            for name in PRODUCTS[:3]:
                np.testing.assert_array_equal(again[name], flow[name])

    def test_the_fill_of_a_real_terrain_has_a_priority_floods_digest(self):
        dem = samples(self).parent / "dem_trinidad.nc"
        report = self.report(f"drain {dem} -o filled=out.h5 --host-memory 24M")
        cells = references.read("out.h5", "filled").astype("<f4")
        self.assertEqual(
            hashlib.sha256(cells.tobytes()).hexdigest(),
            "1275edb889c5ac5ec93c4470e10b510041c28f45a670e6cc3e5d8ecd403eb6ef",
        )
        self.assertEqual(report["raised_cells"], 31467)

    def test_a_grid_beyond_the_budget_gives_the_same_cells(self):
        self.chunkrun("generate -o z=dem.h5 --shape 1500x2000 --noise fractal --expr noise")
        save_h5("small.h5", noise(9, 9))
        outputs = " ".join(f"-o {name}=paged.h5" for name in PRODUCTS) + " --force"
        baseline = self.peak_mebibytes(f"drain small.h5 {outputs}")
        paged = f"drain dem.h5 {outputs} --host-memory 16M"
        self.assertGreater(self.report(paged)["bytes_spilled"], 0)
        peak = self.peak_mebibytes(paged)
        self.assertLess(peak - baseline, 16 + 16)
        flow = self.drain("dem.h5")
        for name in PRODUCTS:
            np.testing.assert_array_equal(references.read("paged.h5", name), flow[name])

    def test_labels_are_scipys_in_each_slice(self):
        cells = np.where(noise(2, 130, 170) < 50, 0, noise(2, 130, 170) - 75)
        cells[:, 60, ::3] = np.nan
        save_h5("in.h5", cells)
        for neighbours, structure in ((4, None), (8, np.ones((3, 3)))):
            expected = [ndimage.label(np.nan_to_num(each), structure) for each in cells]
            options = f"--neighbours {neighbours} --tile 50x33 --force"
            report = self.report(f"label in.h5 -o out.zarr {options}")
            self.assertEqual(report["regions"], sum(count for _, count in expected))
            self.chunkrun("run out.zarr --steps 0 -o out.nc --force")
            labels = xr.load_dataset("out.nc").labels
            self.assertEqual(labels.dtype, "u4")
            np.testing.assert_array_equal(labels, [each for each, _ in expected])

    def test_a_region_crosses_an_edge_that_wraps(self):
        save_h5("in.h5", [[1, 0, 1], [0, 0, 0], [0, 1, 0]])
        self.chunkrun("label in.h5 -o out.h5 --boundary x=wrap")
        labels = references.read("out.h5", "labels")
        np.testing.assert_array_equal(labels, [[1, 0, 1], [0, 0, 0], [0, 2, 0]])

    def test_mistakes_are_refused_before_any_work(self):
        save_h5("in.h5", noise(300, 300))
        for arguments, cause in {
            "drain in.h5": "there is no output",
            "drain in.h5 -o out.h5": "filled=FILE",
            "drain in.h5 -o basin=out.h5": "Did you mean 'basins'?",
            "drain in.h5 in.h5 -o filled=out.h5": "takes one input",
            "drain in.h5 -o filled=in.h5 --force": "is also an input",
            "drain in.h5 -o filled=out.h5 --dtype basins=int32": "is not an output",
            "drain in.h5 -o direction=out.h5 --nodata -1": "uint8",
            "drain in.h5 -o direction=out.h5 --cell-size 30,0": "--cell-size",
            "drain in.h5 -o filled=out.h5 --host-memory 100K": "One that works is",
            "drain in.h5 -o filled=out.h5 --boundary wrap": "an edge to leave by",
            "label in.h5 -o out.h5 --boundary mirror": "only boundary is wrap",
            "label in.h5 -o out.h5 --neighbours 6": "--neighbours",
            "label in.h5 -o regions=out.h5": "'labels'",
        }.items():
            self.chunkrun(arguments, status=2, says=cause)
            self.assertEqual([path.name for path in Path().iterdir()], ["in.h5"])


if __name__ == "__main__":
    main()
