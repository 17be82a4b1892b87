"""`coarsen`, against NumPy, xarray and GDAL, between files that those write and read."""

from pathlib import Path

from harness import Scenario, h5py, main, np, references, save_h5, xr
from rasters import UTM, gdal, noise, opened, samples, save_raster


def globe(lat, lon, **others):
    coords = {
        "lat": ("lat", lat, {"units": "degrees_north"}),
        "lon": ("lon", lon, {"units": "degrees_east"}),
    }
    cells = noise(len(lat), len(lon))
    return xr.Dataset({"t": (["lat", "lon"], cells, {"units": "K"})}, coords | others)


class Coarsening(Scenario):
    def coarsen(self, given, options, **expected):
        given.to_netcdf("fine.nc")
        self.chunkrun(f"coarsen fine.nc:/t -o coarse.nc --force {options}", **expected)
        return xr.load_dataset("coarse.nc")

    def test_rasters_are_those_of_gdalwarp_with_ragged_blocks_too(self):
        heights = noise(70, 93, dtype="i2") * 300
        heights[8:30, 40:55] = -99
        save_raster("dem.tif", heights, NoDataValue=-99)
        transform = (UTM[0], 150, 0, UTM[3], 0, -120)
        bounds = (UTM[0], UTM[3] - 18 * 120, UTM[0] + 19 * 150, UTM[3])
        for fold, dtype in {"mean": "f4", "min": "i2", "max": "i2", "sum": "i8"}.items():
            self.chunkrun(f"coarsen dem.tif -o {fold}.tif --by 4x5 --with {fold}", says="18x19")
            raster = gdal.Open(f"{fold}.tif")
            cells, band = raster.ReadAsArray(), raster.GetRasterBand(1)
            self.assertEqual((cells.dtype, raster.GetGeoTransform()), (dtype, transform))
            self.assertEqual(raster.GetSpatialRef().GetAuthorityCode(None), "32632")
            cells = np.where(band.GetMaskBand().ReadAsArray(), cells, np.nan)
            given = np.where(heights == -99, np.nan, heights)
            np.testing.assert_allclose(cells, references.block_fold(fold, given, 4, 5), 1e-7)
            if dtype == "i2":
                self.assertEqual(band.GetNoDataValue(), -99)
                options = f"-of MEM -r {fold} -tr 150 120 -te {' '.join(map(str, bounds))}"
                theirs = gdal.Warp("", "dem.tif", options=options).ReadAsArray()
                np.testing.assert_array_equal(np.nan_to_num(cells, nan=-99), theirs)
        for name in ("mean.nc", "mean.zarr"):
            self.chunkrun(f"coarsen dem.tif -o {name} --by 4x5")
            self.chunkrun(f"run {name} --steps 0 -o again.tif --force")
            self.assertEqual(gdal.Open("again.tif").GetGeoTransform(), transform)
        self.assertEqual(gdal.Open("mean.nc").GetGeoTransform(), transform)

    def test_only_extremes_of_classes_are_still_classes(self):
        flags = {"flag_values": np.int8([0, 1]), "flag_meanings": "sea land"}
        classes = xr.Dataset({"t": (["y", "x"], np.eye(8, dtype="i1"), flags | {"comment": "a"})})
        for fold, kept in {"sum": [], "mean": [], "max": list(flags)}.items():
            attributes = self.coarsen(classes, f"--by 4 --with {fold}").t.attrs
            self.assertCountEqual(attributes, ["comment", *kept])

    def test_other_peoples_rasters_stay_in_place(self):
        for name in ("rotated_point", "south_up_64band", "scaled_2band_cog", "nan_degrees_cog"):
            self.chunkrun(f"coarsen {samples(self) / name}.tif -o {name}.tif --by 3x7")
            with opened(samples(self) / f"{name}.tif") as fine, opened(f"{name}.tif") as coarse:
                scaled = fine.transform * fine.transform.scale(7, 3)
                np.testing.assert_allclose(coarse.transform, scaled, 1e-12)
                self.assertEqual(coarse.crs, fine.crs)
                cells = fine.read(masked=True).astype("f8").filled(np.nan).T
                cells = (cells * fine.scales + fine.offsets).T
                expected = references.block_fold("mean", cells, 3, 7)
                np.testing.assert_allclose(coarse.read(), expected, 1e-6)

    def test_a_real_sea_is_as_xarray_gives_it(self):
        file = samples(self).parent / "sst_oisst.nc"
        self.chunkrun(f"coarsen {file}:/sst -o coarse.nc --by 5x4")
        ours = xr.load_dataset("coarse.nc").sst
        theirs = xr.load_dataset(file).sst.coarsen(lat=5, lon=4).mean(keep_attrs=True)
        xr.testing.assert_allclose(ours, theirs, atol=1e-5)
        self.assertEqual(ours.units, theirs.units)

    def test_an_even_axis_stays_even_and_its_bounds_follow(self):
        lon = (np.arange(165.5, 188) + 180) % 360 - 180
        lat = np.arange(10.0, 0, -1)
        fine = globe(lat, lon, lat_bounds=(["lat", "ends"], np.add.outer(lat, [-0.5, 0.5])))
        fine.lat.attrs["bounds"] = "lat_bounds"
        coarse = self.coarsen(fine, "--by 4")
        np.testing.assert_array_equal(coarse.lon % 360, 167 + 4 * np.arange(6))
        np.testing.assert_array_equal(coarse.lat, [8.5, 4.5, 0.5])
        np.testing.assert_array_equal(coarse.lat_bounds, np.add.outer([8.5, 4.5, 0.5], [-2, 2]))

    def test_an_uneven_axis_and_one_that_would_pass_the_pole_take_their_means(self):
        fine = globe(np.linspace(90, -90, 37), np.arange(10.0) ** 2)
        theirs = fine.coarsen(lat=4, lon=4, boundary="pad").mean()
        xr.testing.assert_allclose(self.coarsen(fine, "--by 4"), theirs)
        globe(fine.lat.values, np.arange(0.0, 360, 5)).to_netcdf("fine.nc")
        self.chunkrun("coarsen fine.nc -o coarse.tif --by 4", warns="WGS 84")
        self.assertEqual(gdal.Open("coarse.tif").GetGeoTransform(), (-2.5, 20, 0, 92.5, 0, -20))

    def test_a_block_is_no_larger_than_the_grid(self):
        fine = globe(np.arange(5.0), np.arange(0.5, 360))
        coarse = self.coarsen(fine, "--by 1x100000")
        self.assertEqual(coarse.lon.values.tolist(), [180])
        np.testing.assert_allclose(coarse.t[:, 0], fine.t.mean("lon"), 1e-6)

    def test_curvilinear_coordinates_are_averaged_across_the_date_line(self):
        y, x = np.mgrid[:9, :12]
        lon, lat = 175.0 + x + y / 4, 40.0 + y - x / 8
        coords = {
            "lon": (["y", "x"], (lon + 180) % 360 - 180, {"units": "degrees_east"}),
            "lat": (["y", "x"], lat, {"units": "degrees_north"}),
            "name": ("x", list("abcdefghijkl")),
            "time": [3, 4],
        }
        fine = xr.Dataset({"t": (["time", "y", "x"], noise(2, 9, 12))}, coords)
        coarse = self.coarsen(fine, "--by 2x5 --with max", warns="lack the coordinates 'name'")
        np.testing.assert_allclose(coarse.lon % 360, references.block_fold("mean", lon, 2, 5))
        np.testing.assert_allclose(coarse.lat, references.block_fold("mean", lat, 2, 5))
        np.testing.assert_array_equal(coarse.t, references.block_fold("max", fine.t.values, 2, 5))
        self.assertEqual(coarse.time.values.tolist(), [3, 4])

    def test_a_sum_of_integers_is_exact_or_says_that_it_is_not(self):
        for dtype, top in {"u1": 255, "i2": -32767, "u4": 2**32 - 3, "i8": 2**53}.items():
            save_h5(f"{dtype}.h5", np.full((99, 101), top, dtype) - np.eye(99, 101, dtype=dtype))
            warns = "2^53" if dtype == "i8" else ()
            command = f"coarsen {dtype}.h5 -o sum.h5 --by 99x10 --with sum --force"
            self.chunkrun(command, warns=warns)
            with h5py.File("sum.h5") as file:
                self.assertEqual(file["u"].dtype, "i8")
                self.assertTrue(warns or file["u"][0, 0] == 990 * top - 10)

    def test_one_block_may_be_larger_than_the_budgets(self):
        cells = noise(1500, 2100)
        save_h5("in.h5", cells)
        report = self.report(
            "coarsen in.h5 -o out.h5 --by 1400 --host-memory 1M --device-memory 1M"
        )
        self.assertLessEqual(report["host_peak_bytes"], 2**20)
        self.assertLessEqual(report["devices"][0]["peak_bytes"], 2**20)
        self.assertEqual((report["bytes_read"], report["block_rows"]), (cells.nbytes, 2))
        expected = references.block_fold("mean", cells, 1400, 1400).astype("f4")
        np.testing.assert_array_equal(references.read("out.h5", "u"), expected)

    def test_mistakes_are_refused_before_any_work(self):
        save_h5("in.h5", noise(30, 30))
        for arguments, cause in {
            "in.h5 -o out.h5": "--by",
            "in.h5 -o out.h5 --by 0": "--by",
            "in.h5 -o out.h5 --by 2 --with median": "'mean', 'min', 'max'",
            "in.h5 --by 2": "there is no output",
            "in.h5 -o in.h5 --by 2 --force": "is also an input",
            "in.h5 -o out.h5 --by 2 --trace out.h5": "trace and another output",
        }.items():
            self.chunkrun(f"coarsen {arguments}", status=2, says=cause)
            self.assertEqual([path.name for path in Path().iterdir()], ["in.h5"])


if __name__ == "__main__":
    main()
