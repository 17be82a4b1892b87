"""GeoTIFF and COG outputs, as rasterio and GDAL see them."""

import os
from pathlib import Path

from harness import Scenario, full_only, main, netCDF4, np, save_h5, xr
from rasters import UTM, gdal, noise, opened, osr, save_raster, system

same = np.testing.assert_array_equal
close = np.testing.assert_allclose
DATUM = "given the datum WGS 84"


def cells_of(file):
    with opened(file) as raster:
        return raster.read(masked=True).astype("f8").filled(np.nan).squeeze()


def save_cf(cells, mapping=None, **axes):
    """Each axis is its values and their units."""
    coordinates = {name: (name, values, {"units": units}) for name, (values, units) in axes.items()}
    grid = xr.DataArray(cells, coordinates, list(axes), "z")
    if mapping:
        grid = grid.assign_coords(crs=((), 0, mapping)).assign_attrs(grid_mapping="crs")
    grid.to_netcdf("a.nc")


def faults_in_cog(file):
    from osgeo_utils.samples.validate_cloud_optimized_geotiff import validate

    warnings, errors, _ = validate(file, full_check=True)
    return warnings + errors


class Cells(Scenario):
    def test_every_type_keeps_its_cells_in_each_kind_of_file(self):
        kinds = ["", "--compress gzip", "--compress zstd:9", "--format cog --compress gzip:0"]
        random = np.random.default_rng(3)
        grids = {}
        for dtype in map(np.dtype, "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()):
            cells = np.frombuffer(random.bytes(300 * 520 * dtype.itemsize), dtype).reshape(300, -1)
            grids[dtype] = np.where(np.isfinite(cells), cells, dtype.type(-0.0))
            grids[dtype][:256, :256] = -0.0
            save_h5(f"{dtype}.h5", grids[dtype])
        copies = " ".join(f"{dtype}={dtype}.h5 -o {dtype}={dtype}.tif" for dtype in grids)
        for kind in kinds:
            self.chunkrun(f"run {copies} --steps 0 --force {kind}")
            for dtype, cells in grids.items():
                with self.subTest(dtype=dtype, kind=kind):
                    read = gdal.Open(f"{dtype}.tif").ReadAsArray()
                    self.assertEqual(read.dtype, "f4" if dtype == "f2" else dtype)
                    self.assertEqual(read.astype(dtype).tobytes(), cells.tobytes())

    def test_missing_cells_become_the_nodata(self):
        cells = noise(300, 520).round()
        cells[:260, :260] = np.nan
        cells[-1, -1] = 255
        save_h5("a.h5", cells)
        for options, nodata in [
            ("", np.nan),
            ("--nodata=-9999", -9999),
            ("--dtype uint8", 254),
            ("--dtype uint8 --compress zstd", 254),
            ("--dtype int16 --format cog", -32768),
            ("--dtype float16 --compress gzip", np.nan),
        ]:
            with self.subTest(options):
                self.chunkrun(f"run a.h5 --steps 0 -o a.tif --force {options}")
                same(cells_of("a.tif"), cells)
                with opened("a.tif") as raster:
                    same(raster.nodata, nodata)
                    self.assertEqual(raster.tags()["chunkrun_format"], "1")
                    self.assertIn("run a.h5", raster.tags()["history"])
                    self.assertEqual(raster.block_shapes[0][0] % 256, 0)
        for dtype in ("int8", "int64", "uint64"):
            self.chunkrun(f"run a.h5[:-1] --steps 0 -o a.tif --force --dtype {dtype}")
            self.check_stats("a.tif", 260**2, np.nanmean(cells[:-1]))

    def test_cells_do_not_depend_on_the_schedule(self):
        save_raster("a.tif", noise(600, 700))
        expected = self.result("a.tif --stencil heat --steps 5")
        for options in ("", "--device-memory 1MiB --host-memory 4MiB --compress zstd"):
            self.chunkrun(f"run a.tif --stencil heat --steps 5 -o b.tif --force {options}")
            same(cells_of("b.tif"), expected)

    def test_a_cog_is_valid_and_its_overviews_skip_missing_cells(self):
        cells = np.full((1100, 1300), 5, "f4")
        cells[::2] = cells[:100] = -1
        save_raster("a.tif", cells, NoDataValue=-1)
        for options in ("", "--compress zstd --nodata=-9999", "--compress gzip --dtype uint8"):
            with self.subTest(options):
                self.chunkrun(f"run a.tif --steps 0 -o cog.tif --format cog --force {options}")
                self.assertEqual(faults_in_cog("cog.tif"), [])
                self.assertEqual(sorted(os.listdir()), ["a.tif", "cog.tif"])
                with opened("cog.tif") as cog:
                    self.assertEqual((cog.transform.to_gdal(), cog.crs), (UTM, "EPSG:32632"))
                    self.assertEqual(cog.overviews(1), [2, 4])
                    small = cog.read(1, out_shape=(550, 650), masked=True)
                self.assertTrue(small.mask[:50].all())
                same(small.compressed(), 5)
                if "uint8" not in options:
                    self.assertFalse(small.mask[50:].any())

    @full_only
    def test_a_sparse_grid_stays_small(self):
        for fill, options in [(0, ""), (np.nan, ""), (np.nan, "--compress gzip"), (3, "")]:
            side = 4200 if fill == 3 else 20000
            name = f"{fill}{options[-4:]}.h5"
            save_h5(name, None, shape=(side, side), dtype="f4", chunks=(512, 512), fillvalue=fill)
            with self.subTest(fill=fill, options=options):
                self.chunkrun(f"run {name} --steps 0 -o a.tif --force {options}")
                if fill != 3:
                    self.assertLess(os.path.getsize("a.tif"), 2**20)
                with opened("a.tif") as raster:
                    corner = raster.read(1, window=((4100, 4200), (4100, 4200)), masked=True)
                same(corner.filled(np.nan), np.full((100, 100), fill))

    def test_a_file_past_4_gib_is_a_bigtiff(self):
        save_h5("a.h5", None, shape=(40000, 40000), dtype="f4", chunks=(512, 512))
        self.chunkrun("run a.h5 --steps 0 -o a.tif --nodata 1")
        with open("a.tif", "rb") as file:
            self.assertEqual(file.read(3), b"II+")
        self.assertLess(os.stat("a.tif").st_blocks * 512, 2**24)
        self.check_stats("a.tif[-2:,-2:]", 0, 0)


class Bands(Scenario):
    def test_leading_axes_become_bands_that_say_what_they_are(self):
        cells = noise(2, 2, 20, 30, dtype="u1")
        axes = {"y": (np.arange(20), "m"), "x": (np.arange(30), "m")}
        save_cf(cells, time=([5, 6], "days since 2000-01-01"), depth=([0.5, 2], "m"), **axes)
        for kind in ("geotiff", "cog"):
            self.chunkrun(f"run a.nc --steps 0 -o a.tif --format {kind} --force")
            same(cells_of("a.tif"), cells.reshape(4, 20, 30))
            with opened("a.tif") as raster:
                self.assertEqual(raster.descriptions[1], "time=5 depth=2")
                self.assertEqual(raster.tags(4)["time#units"], "days since 2000-01-01")
                self.assertNotIn("alpha", [role.name for role in raster.colorinterp])

    def test_names_units_colours_and_packing_survive_the_other_formats(self):
        cells = noise(3, 20, 30, dtype="u1")
        colours = {"ColorInterpretation": [gdal.GCI_RedBand, gdal.GCI_GreenBand, gdal.GCI_BlueBand]}
        save_raster("rgb.tif", cells, UnitType="W", Scale=[1.0, 2.0, 3.0], NoDataValue=9, **colours)
        palette = gdal.ColorTable()
        palette.SetColorEntry(2, (10, 20, 30, 255))
        save_raster("land.tif", cells[0], ColorTable=palette, Description="cover", Offset=4.0)
        for between in ("a.nc", "a.zarr"):
            for source in ("rgb.tif", "land.tif"):
                self.chunkrun(f"run {source} --raw --steps 0 -o {between} --force")
                self.chunkrun(f"run {between} --raw --steps 0 -o b.tif --force")
                with (
                    self.subTest(between, source=source),
                    opened(source) as a,
                    opened("b.tif") as b,
                ):
                    same(b.read(), a.read())
                    for key in "transform crs units scales offsets nodata colorinterp".split():
                        self.assertEqual(getattr(b, key), getattr(a, key))
                    if source == "land.tif":
                        self.assertEqual(
                            (b.descriptions, b.colormap(1)), (("cover",), a.colormap(1))
                        )
        self.assertIn("/cover", self.chunkrun("info b.tif").stdout)
        self.chunkrun("run rgb.tif --raw --expr 'u = u / 2' -o half.tif")
        with opened("half.tif") as half:
            self.assertEqual(half.scales, (1, 1, 1))

    def test_snapshots_end_where_the_stop_test_holds(self):
        save_raster("a.tif", np.zeros((20, 30), "f4"))
        run = "run a.tif --expr 'u = min(u + 1, 6)' --until 'changed(u) == 0' --check-every 1"
        self.chunkrun(f"{run} --steps 100 --every 2 -o b.tif", warns="in no snapshot")
        same(cells_of("b.tif")[:, 0, 0], [2, 4, 6])
        with opened("b.tif") as raster:
            self.assertEqual(raster.descriptions, ("step=2", "step=4", "step=6"))
        self.chunkrun(f"{run} --steps 70000 --every 1 -o c.tif", 2, "65535")
        self.chunkrun(f"{run} --steps 100 --every 50 -o c.tif", 1, "cannot be empty")
        self.assertEqual(sorted(os.listdir()), ["a.tif", "b.tif"])

    def test_traces_end_where_the_stop_test_holds(self):
        save_h5("a.h5", np.zeros((4, 30), "f4"))
        run = "run a.h5 --expr 'u = u + 1' --until 'max(u) >= 300' --check-every 1 --steps 1000"
        self.chunkrun(f"{run} --receivers t=u[1,:] -o t=t.tif")
        same(cells_of("t.tif"), np.arange(1, 301)[:, None] * np.ones(30))

    def test_a_raw_copy_keeps_cf_packing_as_far_as_it_can(self):
        packing = {"_Unsigned": "true", "missing_value": np.int8(-1), "scale_factor": 0.5}
        save_h5("a.h5", np.int8([[-1, -2, 4]]), attributes=packing | {"valid_min": np.int8(1)})
        self.chunkrun("run a.h5 --raw --steps 0 -o a.tif", warns="without the valid range")
        self.check_stats("a.tif", 1, 64.5)

    def test_several_outputs_share_a_file_if_they_can(self):
        cells = noise(300, 30).round()
        save_raster("a.tif", cells)
        run = "run a.tif --expr 'p = u + 1; q = u * 2; units q = \"K\"' -o p=b.tif -o q=b.tif"
        self.chunkrun(f"{run} --dtype q=uint8", 2, "differ in type")
        self.chunkrun(f"{run} --dtype uint8", 2, "differ in nodata")
        for options in ("", "--dtype uint8 --nodata 0 --format cog"):
            self.chunkrun(f"{run} --force {options}")
            same(cells_of("b.tif"), [cells + 1, cells * 2])
            with opened("b.tif") as raster:
                self.assertEqual((raster.descriptions, raster.units), (("p", "q"), (None, "K")))
        self.check_stats("b.tif:/q", 0, 2 * cells.mean())


class Place(Scenario):
    def place(self, part="", warns=()):
        self.chunkrun(f"run 'a.nc{part}' --steps 0 -o a.tif --force", warns=warns)
        raster = gdal.Open("a.tif")
        wkt = raster.GetProjection()
        return raster.GetGeoTransform(can_return_null=True), system(wkt) if wkt else None

    def test_degrees_are_placed_whichever_way_they_run(self):
        lat, lon = (np.float32([40.1, 40.2, 40.3]), "degrees_north"), ([359, 0], "degrees_east")
        save_cf(noise(3, 2), lat=lat, lon=lon)
        transform, crs = self.place(warns=DATUM)
        close(transform, (358.5, 1, 0, 40.05, 0, 0.1))
        self.assertTrue(crs.IsSame(system("EPSG:4326")))
        close(self.place("[::-2]", DATUM)[0], (358.5, 1, 0, 40.4, 0, -0.2))
        self.assertIsNone(self.place("[:1]", [DATUM, "one row or column"])[0])
        save_cf(noise(2, 3), lon=lon, lat=lat)
        close(self.place(warns=DATUM)[0], (358.5, 0, 1, 40.05, 0.1, 0))
        same(cells_of("a.tif"), noise(2, 3))

    def test_a_slice_of_a_raster_keeps_its_cells_centres(self):
        for transform in (UTM, (500000, 30, 5, 4100000, 4, -30), (0, 0, 2, 0, 3, 0)):
            save_raster("in.tif", noise(20, 30), transform)
            for part, centres in [("[4::3,::-2]", [(29, 4), (27, 7)]), ("[5:6]", [(0, 5), (1, 6)])]:
                self.chunkrun(f"run 'in.tif{part}' --steps 0 -o a.tif --force")
                sliced = gdal.Open("a.tif").GetGeoTransform()
                for index, (col, row) in enumerate(centres):
                    self.assertEqual(
                        gdal.ApplyGeoTransform(sliced, index + 0.5, index + 0.5),
                        gdal.ApplyGeoTransform(transform, col + 0.5, row + 0.5),
                    )

    def test_gdals_own_bottom_up_netcdf_is_placed_by_its_coordinates(self):
        save_raster("a.nc", noise(20, 30), driver="netCDF")
        self.assertEqual(self.place()[0], (500000, 30, 0, 4099400, 0, 30))
        self.assertEqual(self.place("[::-1]")[0], UTM)
        same(cells_of("a.tif"), noise(20, 30))

    def test_cf_parameters_alone_give_the_system(self):
        """GDAL writes the parameters of each, and then the text is taken away."""
        for code in (32632, 2263, 5070, 3035, 3413, 32661, 3395, 6933):
            with self.subTest(code):
                save_raster("a.nc", noise(2, 3), crs=f"EPSG:{code}", driver="netCDF")
                with netCDF4.Dataset("a.nc", "a") as file:
                    mapping = file[file["Band1"].grid_mapping]
                    for name in {"crs_wkt", "spatial_ref", "GeoTransform"} & {*mapping.ncattrs()}:
                        mapping.delncattr(name)
                transform, crs = self.place("[::-1]")
                back = osr.CoordinateTransformation(crs, system(f"EPSG:{code}"))
                close(back.TransformPoint(transform[0], transform[3])[:2], UTM[::3], atol=0.01)

    def test_kilometres_and_scan_angles_are_converted(self):
        origin = {"latitude_of_projection_origin": 0.0, "longitude_of_projection_origin": -75.0}
        mapping = {
            "grid_mapping_name": "lambert_azimuthal_equal_area",
            "false_easting": 2,
            **origin,
        }
        save_cf(noise(2, 2), mapping, y=([1.5, 0.5], "km"), x=([0.5, 1.5], "km"))
        transform, crs = self.place(warns=DATUM)
        self.assertEqual(transform, (0, 1000, 0, 2000, 0, -1000))
        self.assertEqual(crs.GetProjParm("false_easting"), 2000)
        mapping = {"grid_mapping_name": "geostationary", "perspective_point_height": 3e7, **origin}
        mapping |= {"sweep_angle_axis": "x", "earth_radius": 6371000.0}
        save_cf(noise(2, 2), mapping, y=([1.5e-4, 0.5e-4], "rad"), x=([0.5e-4, 1.5e-4], "rad"))
        transform, crs = self.place()
        close(transform, (0, 3000, 0, 6000, 0, -3000), atol=1e-6)
        self.assertIn("+sweep=x", crs.ExportToProj4())

    def test_what_a_geotiff_cannot_hold_is_named(self):
        x = (np.arange(3), "m")
        save_cf(noise(3, 3), y=([0, 1, 3], "m"), x=x)
        self.chunkrun("run a.nc --steps 0 -o a.tif", 2, "the coordinate 'y' is not")
        save_cf(noise(3, 3), {"grid_mapping_name": "transverse_mercator"}, y=x, x=x)
        self.assertIsNone(self.place(warns="no longitude_of_central_meridian")[1])
        pole = "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +datum=WGS84"
        degrees = (np.arange(3), "degrees")
        save_cf(noise(3, 3), {"proj4": pole}, rlat=degrees, rlon=degrees)
        self.assertIsNone(self.place(warns="cannot hold one of that kind")[1])
        save_cf(noise(3, 3), time=(np.arange(3), "days since 2000-01-01"), x=x)
        self.assertIsNone(self.place(warns="do not both lie on the ground")[0])
        curved = {name: (("j", "i"), noise(3, 3)) for name in ("lat", "lon")}
        xr.DataArray(noise(3, 3), curved, ("j", "i"), "z").to_netcdf("a.nc")
        self.assertIsNone(self.place(warns="curvilinear")[0])
        self.assertEqual(sorted(os.listdir()), ["a.nc", "a.tif"])


class Files(Scenario):
    def test_old_side_files_never_describe_a_new_output(self):
        save_raster("in.tif", noise(20, 30))
        save_raster("a.tif", noise(20, 30), mask=noise(20, 30) > 50)
        old = gdal.Open("a.tif")
        old.BuildOverviews("nearest", [2])
        old.GetRasterBand(1).ComputeStatistics(False)
        del old
        os.remove("a.tif")
        self.chunkrun("run in.tif --steps 0 -o a.tif", 2, ["a.tif.aux.xml", "--force"])
        self.chunkrun("run in.tif --steps 0 -o a.tif --force")
        self.assertEqual(sorted(os.listdir()), ["a.tif", "in.tif"])

    def test_a_failed_write_leaves_the_old_file_alone(self):
        save_raster("in.tif", noise(1000, 1000))
        Path("a.tif").write_text("old")
        Path("a.tif.aux.xml").write_text("old")
        # The larger limit lets all the chunks be written, and stops only GDAL's copy of them.
        for options, kibibytes in [
            ("", 1000),
            ("--compress gzip", 1000),
            ("--format cog", 4500),
            ("--compress zstd --format cog", 3900),
        ]:
            with self.subTest(options):
                command = f"run in.tif --steps 0 -o a.tif --force --quiet {options}"
                says = "cannot write 'a.tif': File too large"
                result = self.chunkrun(command, 1, says, shell=f"ulimit -f {kibibytes}")
                self.assertNotIn("ERROR", result.stderr)
                self.assertEqual(sorted(os.listdir()), ["a.tif", "a.tif.aux.xml", "in.tif"])
                self.assertEqual(Path("a.tif").read_text(), "old")

    def test_a_replacement_keeps_the_old_permissions(self):
        save_raster("in.tif", noise(20, 30))
        for options in ("", "--compress gzip", "--format cog"):
            Path("a.tif").touch(0o600)
            self.chunkrun(f"run in.tif --steps 0 -o a.tif --force {options}")
            self.assertEqual(os.stat("a.tif").st_mode & 0o777, 0o600)

    def test_hundreds_of_outputs_need_few_descriptors(self):
        save_raster("in.tif", noise(20, 30))
        outputs = " ".join(f"-o {index}.tif" for index in range(150))
        for options in ("", "--compress gzip"):
            self.chunkrun(
                f"run in.tif --steps 0 {outputs} --force {options}", shell="ulimit -n 100"
            )
            same(cells_of("149.tif"), noise(20, 30))


if __name__ == "__main__":
    main()
