"""Cells are where their coordinates say, in inputs and in outputs."""

import json
import os
import subprocess

from harness import IS_FULL_RUN, Scenario, h5py, main, netCDF4, np, save_h5, xr

METRES_IN_DEGREE = 6371008.8 * np.pi / 180
SURVEY_FOOT = 1200 / 3937
SLOPE = np.degrees(np.arctan(0.1))


def ramp(y, x, metres_in_y, names=("y", "x"), y_attrs=None, x_attrs=None):
    """Heights in metres that rise northwards by 1 in 10."""
    cells = np.broadcast_to(0.1 * metres_in_y * (y - y.min())[:, None], (y.size, x.size))
    coordinates = {names[0]: (names[0], y, y_attrs), names[1]: (names[1], x, x_attrs)}
    return xr.DataArray(cells, coordinates, names, "z", {"units": "m"})


def in_degrees(names=("lat", "lon"), **attributes):
    return ramp(
        46.5 - np.arange(8) / 100, 7 + np.arange(9) / 100, METRES_IN_DEGREE, names, **attributes
    )


def in_lengths(metres, **options):
    return ramp(9000 - 30.0 * np.arange(8), 500 + 30.0 * np.arange(9), metres, **options)


def with_units(units):
    return {"y_attrs": {"units": units}, "x_attrs": {"units": units}}


def mapped(grid, **attributes):
    return grid.assign_coords(crs=((), 0, attributes)).assign_attrs(grid_mapping="crs")


def without_proj():
    os.mkdir("lib")
    for name in ("libproj.so", *(f"libproj.so.{version}" for version in (15, 19, 22, 25))):
        with open(f"lib/{name}", "w") as broken:
            broken.write("not a library")
    return {"LD_LIBRARY_PATH": os.path.abspath("lib")}


def wkt_of(code):
    return subprocess.check_output(["gdalsrsinfo", "-o", "wkt1", "--single-line", code], text=True)


class Terrain(Scenario):
    def check(self, grid, options="", slope=SLOPE, aspect=180, **expected):
        grid.to_netcdf("dem.nc")
        arguments = f"dem.nc:/z --stencil terrain -o aspect=result.nc {options}"
        np.testing.assert_allclose(
            self.result(arguments, "slope", **expected)[1:-1, 1:-1], slope, 1e-6
        )
        with xr.open_dataset("result.nc") as result:
            self.assertEqual(result.slope.dims, grid.dims)
            np.testing.assert_allclose(result.aspect[1:-1, 1:-1], aspect, 1e-5)

    def test_bare_coordinates_take_the_units_of_their_system(self):
        self.need("gdalsrsinfo")
        degrees = in_degrees(("y", "x"))
        self.check(mapped(degrees, grid_mapping_name="latitude_longitude"))
        self.check(mapped(degrees, spatial_ref=wkt_of("EPSG:4326")))
        self.check(degrees.assign_coords(spatial_ref=((), 0, {"crs_wkt": wkt_of("EPSG:4326")})))
        self.check(degrees.assign_attrs(crs="+proj=longlat +datum=WGS84"))
        self.check(mapped(in_lengths(SURVEY_FOOT), crs_wkt=wkt_of("EPSG:2263")))
        self.check(mapped(in_lengths(1), crs_wkt=wkt_of("EPSG:32632")))

    def test_heights_take_their_own_units_or_those_of_the_system(self):
        self.need("gdalsrsinfo")
        feet = (in_lengths(1, **with_units("ft")) * 10).assign_attrs(units="ft")
        self.check(feet, slope=45)
        self.check(feet, "--set z_factor=1", np.degrees(np.arctan(1 / 0.3048)))
        unlabelled = (in_lengths(1) * 10).rename("z")
        unlabelled.attrs.clear()
        self.check(mapped(unlabelled, crs_wkt=wkt_of("EPSG:2263+6360")), slope=45)
        bare = in_lengths(0.3048, **with_units("0.3048 metre"))
        bare.attrs.clear()
        self.check(bare, warns="--set z_factor=")
        self.check(bare, "--set z_factor=1")
        self.check(in_degrees().assign_attrs(units="m2 s-2"), warns="not a length")

    def test_another_planet_has_its_own_degrees(self):
        mars = in_degrees(("y", "x")) * (3396190 / 6371008.8)
        self.check(mapped(mars, grid_mapping_name="latitude_longitude", earth_radius=3396190.0))

    def test_x_may_be_stored_first(self):
        self.check(in_degrees().T)
        axes = {"y_attrs": {"axis": "Y", "units": "m"}, "x_attrs": {"axis": "X", "units": "m"}}
        self.check(in_lengths(1, names=("j", "i"), **axes).T)
        grid = in_degrees()
        eastwards = 0.1 * METRES_IN_DEGREE * np.cos(np.radians(46.465)) * (grid.lon - 7) + 0 * grid
        eastwards.transpose("lat", "lon").rename("z").to_netcdf("a.nc")
        eastwards.transpose("lon", "lat").rename("z").to_netcdf("b.nc")
        for name in ("slope", "aspect", "hillshade") if IS_FULL_RUN else ("hillshade",):
            a, b = (self.result(f"{file} --stencil terrain", name) for file in ("a.nc", "b.nc"))
            np.testing.assert_allclose(b.T, a, 1e-9)

    def test_a_stencil_that_may_not_allow_for_that_gets_a_warning(self):
        in_degrees().T.to_netcdf("a.nc")
        self.result("u=a.nc --expr 'u = (u[0,1] - u) / cell_dx'", warns="axes_swapped()")
        self.result("u=a.nc --stencil mean5 --boundary x=wrap", warns="--boundary y=wrap")
        self.result("u=a.nc --stencil mean5 --boundary y=wrap")
        in_lengths(1, **with_units("ft")).assign_attrs(units="ft").to_netcdf("b.nc")
        self.result("u=b.nc --expr 'u = (u[0,1] - u) / cell_dx'", warns="metres_in(u)")
        rise = self.result("u=b.nc --expr 'u = (u[1,0] - u) * metres_in(u) / cell_dy'")
        np.testing.assert_allclose(rise[:-1], 0.1)

    def test_a_guessed_cell_size_gets_a_warning_if_it_is_read_and_not_set(self):
        grid = in_lengths(1)
        uneven = in_lengths(1, **with_units("m"))
        uneven["x"] = ("x", np.arange(9.0) ** 2, {"units": "m"})
        curved = grid.drop_vars(["y", "x"]).assign_coords(lat=(("y", "x"), grid.values))
        for reason, guessed in {
            "no units": grid,
            "'rad'": in_lengths(1, **with_units("rad")),
            "no coordinates": grid.drop_vars(["y", "x"]),
            "two axes": curved,
            "unevenly spaced": uneven,
            "PROJ does not understand": mapped(grid, crs_wkt="NONSENSE[1]"),
        }.items():
            with self.subTest(reason):
                guessed.to_netcdf("a.nc")
                self.result("a.nc --stencil terrain", "slope", warns=reason)
                self.result("a.nc --stencil mean5")
                self.check(guessed, "--set cell_dx=30 --set cell_dy=-30")

    def test_without_proj_there_is_a_warning(self):
        env = without_proj()
        self.check(mapped(in_lengths(1), crs_wkt="EPSG:32632"), env=env, warns="is not installed")

    def test_a_grid_that_is_not_in_the_last_two_axes_gets_a_warning(self):
        stack = in_degrees().expand_dims(time=np.arange(3.0))
        stack.to_netcdf("usual.nc")
        self.result("usual.nc --stencil mean5")
        stack.transpose("lat", "lon", "time").to_netcdf("a.nc")
        self.result("a.nc --stencil mean5", warns="(lat, lon, time)")
        self.result("'a.nc[:,:,0]' --stencil mean5")
        self.result("a.nc --expr 'u = 2 * u'")
        save_h5("photo.h5", np.zeros((20, 30, 3), "u1"))
        self.result("photo.h5 --stencil mean5", warns="[:,:,0]")


class Alignment(Scenario):
    def setUp(self):
        super().setUp()
        lat, lon = np.linspace(80, -80, 36), np.arange(5, 360, 10.0)
        cells = np.random.default_rng(1).random((2, 36, 36), "f4")
        self.a = xr.DataArray(cells, {"time": [0.0, 1], "lat": lat, "lon": lon}, name="t")
        self.a.to_netcdf("a.nc")

    def subtract(self, b, options="", a="a.nc", part="", **expected):
        b.to_netcdf("b.nc")
        return self.result(
            f"'a={a}' 'b=b.nc{part}' --expr 'u = a - b' --tile 7x11 {options}", **expected
        )

    def from_minus_180(self):
        return self.a.assign_coords(lon=(self.a.lon + 180) % 360 - 180).sortby("lon")

    def test_a_flipped_rolled_or_transposed_input_is_lined_up_and_says_so(self):
        for change, b in {
            "flipped along 'lat'": self.a[:, ::-1],
            "rolled along 'lon'": self.from_minus_180(),
            "transposed": self.a.transpose("time", "lon", "lat"),
            "transposed and flipped along 'lat' and flipped and rolled along 'lon'": (
                self.from_minus_180()[:, ::-1, ::-1].transpose("time", "lon", "lat")
            ),
            "flipped along 'y'": self.a[:, ::-1]
            .assign_coords(lat=self.a.lat[::-1].astype("f4"))
            .rename(lat="y"),
        }.items():
            with self.subTest(change):
                np.testing.assert_array_equal(self.subtract(b, warns=change), 0)
                self.chunkrun("diff a.nc b.nc", warns=change)
                by_position = self.subtract(b, "--align position")
                np.testing.assert_array_equal(by_position, self.a.values - b.values)
                self.chunkrun("diff a.nc b.nc --align position", status=1)

    def test_outputs_keep_the_first_inputs_order(self):
        self.a[0, :20].to_netcdf("first.nc")
        b = self.a[:, 19::-1].transpose("time", "lon", "lat")
        self.subtract(b, "-o b=result.nc:/b", "first.nc", warns="transposed and flipped")
        with xr.open_dataset("result.nc") as result:
            xr.testing.assert_equal(result.b, self.a[:, :20])
            self.assertEqual(result.u.dims, ("time", "lat", "lon"))

    def test_an_axis_that_a_slice_names_is_taken_as_given(self):
        np.testing.assert_array_equal(self.subtract(self.a[:, ::-1], part="[:,::-1]"), 0)
        mirrored = self.subtract(self.a, part="[:,::-1]")
        np.testing.assert_array_equal(mirrored, self.a.values - self.a.values[:, ::-1])
        shifted = self.subtract(self.a, a="a.nc[:,1:]", part="[:,:-1]")
        np.testing.assert_array_equal(shifted, np.diff(self.a, axis=1))
        lined_up = self.subtract(self.a[:, ::-1], a="a.nc[0,:,:]", part="[0,:,:]", warns="flipped")
        np.testing.assert_array_equal(lined_up, 0)

    def test_any_other_mismatch_goes_by_position_with_a_warning(self):
        for name in ("lon", "time"):
            b = self.a.assign_coords({name: self.a[name] + 3})
            np.testing.assert_array_equal(self.subtract(b, warns=f"in '{name}'"), 0)
            self.subtract(b, "--align position")
        bare = self.a.drop_vars(["lat", "lon"])
        self.subtract(bare.transpose("time", "lon", "lat"), warns="the order of")
        np.testing.assert_array_equal(self.subtract(bare), 0)
        mapped(self.a, crs_wkt="EPSG:32632").to_netcdf("zone.nc")
        self.subtract(mapped(self.a, crs_wkt="EPSG:32633"), a="zone.nc", warns="coordinate system")

    def test_coordinate_systems_that_cannot_be_compared_get_a_warning(self):
        self.need("gdalsrsinfo")
        zone = mapped(self.a, crs_wkt="EPSG:32632")
        zone.to_netcdf("zone.nc")
        self.subtract(mapped(self.a, crs_wkt=wkt_of("EPSG:32632")), a="zone.nc")
        self.subtract(mapped(self.a, crs_wkt="SITE:7"), a="zone.nc", warns="PROJ cannot read")
        env = without_proj()
        self.subtract(zone, a="zone.nc", env=env)
        other_zone = mapped(self.a, crs_wkt="EPSG:32633")
        self.subtract(other_zone, a="zone.nc", env=env, warns="PROJ is not installed")

    def test_an_input_without_coordinates_takes_them_from_one_that_has(self):
        save_h5("mask.h5", np.ones((36, 36), "f4"))
        self.subtract(self.a[0], a="mask.h5")
        with xr.open_dataset("result.nc") as result:
            np.testing.assert_array_equal(result.u.lat, self.a.lat)


class Outputs(Scenario):
    def test_a_grid_in_a_group_is_placed_as_its_input_is(self):
        self.need("gdalinfo")
        axes = {
            f"{axis}_attrs": {"units": "m", "standard_name": f"projection_{axis}_coordinate"}
            for axis in "yx"
        }
        grid = mapped(in_lengths(1, **axes), crs_wkt=wkt_of("EPSG:32632"))
        grid.to_netcdf("a.nc", group="survey/dem")
        self.chunkrun("run a.nc --steps 0 -o out.nc -o out.nc:/other/z")

        def place(dataset):
            info = json.loads(subprocess.check_output(["gdalinfo", "-json", "-checksum", dataset]))
            return info["geoTransform"], info["coordinateSystem"], info["bands"][0]["checksum"]

        for group in ("survey/dem", "other"):
            self.assertEqual(place(f"NETCDF:out.nc:/{group}/z"), place("NETCDF:a.nc:/survey/dem/z"))
            with xr.open_dataset("out.nc", group=group) as result:
                xr.testing.assert_identical(result.z, grid)

    def test_coordinates_of_every_kind_are_kept(self):
        grid = in_degrees().expand_dims(band=["red", "grün", "blue"])
        grid = grid.assign_coords(sensor="SPOT 5", level=2.5, code=("band", ["r", "g", "b"]))
        grid = grid.assign_coords(area=grid[0].reset_coords(drop=True) + 1)
        for form in ("NETCDF4", "NETCDF3_CLASSIC"):
            grid.to_netcdf("a.nc", format=form)
            for part, expected in (("", grid), ("[::-2,1:]", grid[::-2, 1:]), ("[1]", grid[1])):
                with self.subTest(form=form, part=part):
                    self.result(f"'a.nc:/z{part}' --steps 0")
                    with xr.open_dataset("result.nc") as result:
                        xr.testing.assert_equal(result.u, expected)

    def test_one_that_cannot_be_kept_is_named(self):
        save_h5("a.h5", np.ones((3, 4)), attributes={"coordinates": "odd absent"})
        save_h5("a.h5", np.ones(7), "odd")
        self.result("a.h5 --steps 0", warns="coordinates 'odd',")


class Nodata(Scenario):
    def setUp(self):
        super().setUp()
        save_h5("a.h5", np.array([[0, 1, np.nan, 254, 255]], "f4"))

    def stored(self, name):
        with h5py.File("out.nc") as opened, netCDF4.Dataset("out.nc") as masked:
            np.testing.assert_array_equal(masked[name][0].mask, [0, 0, 1, 0, 0])
            return opened[name].dtype, opened[name][0].tolist()

    def test_types_and_values_are_for_all_outputs_or_for_one(self):
        job = "run a.h5 --expr 'u = u; v = u; w = u' -o u=out.nc -o v=out.nc -o w=out.nc"
        options = "--dtype int16 --dtype v=uint8 --dtype w=float64 --nodata -9999 --nodata v=7"
        outputs = self.report(f"{job} {options}", says="v is uint8, with nodata 7")["outputs"]
        self.assertEqual(
            [(output["name"], output["type"], output["nodata"]) for output in outputs],
            [("u", "int16", -9999), ("v", "uint8", 7), ("w", "float64", -9999)],
        )
        self.assertEqual(self.stored("u"), ("i2", [0, 1, -9999, 254, 255]))
        self.assertEqual(self.stored("v"), ("u1", [0, 1, 7, 254, 255]))
        self.assertEqual(self.stored("w"), ("f8", [0, 1, -9999, 254, 255]))

    def test_the_report_gives_a_value_that_was_left_to_chunkrun(self):
        report = self.report("run a.h5 --steps 0 -o out.nc --dtype uint8")
        self.assertEqual(report["outputs"][0]["nodata"], self.stored("u")[1][2])

    def test_a_valid_cell_never_reads_as_missing(self):
        job = "run a.h5 --steps 0 -o out.nc --force"
        for options, cells in {
            "--dtype uint8 --nodata 0": [1, 1, 0, 254, 255],
            "--dtype uint8 --nodata 255": [0, 1, 255, 254, 254],
            "--nodata 1": [0, 1 + 2**-23, 1, 254, 255],
        }.items():
            self.chunkrun(f"{job} {options}", warns="1 cell of 'u' had its nodata value")
            self.assertEqual(self.stored("u")[1], cells)
        self.chunkrun(f"{job} --dtype uint64 --nodata {2**64 - 1}")
        self.assertEqual(self.stored("u")[1][2], 2**64 - 1)

    def test_generate_takes_them_too(self):
        fields = (
            "--expr 'u = col == 2 ? nan : col; v = col == 2 ? nan : col' -o u=out.nc -o v=out.nc"
        )
        self.chunkrun(f"generate --shape 1x5 {fields} --dtype v=int8 --nodata v=-1")
        self.assertEqual(self.stored("v"), ("i1", [0, 1, -1, 3, 4]))
        self.assertEqual(self.stored("u")[0], "f4")

    def test_what_cannot_be_meant_is_refused(self):
        for options, cause in {
            "--dtype uint8 --nodata -1": "cannot hold",
            "--dtype int16 --nodata 0.5": "cannot hold",
            "--dtype int16 --nodata nan": "cannot hold",
            "--nodata 1e60": "cannot hold",
            "--nodata none": "not a number",
            "--dtype v=uint8": "'v' is given a type",
            "--nodata 1 --nodata 2": "twice",
        }.items():
            self.chunkrun(f"run a.h5 --steps 0 -o out.nc {options}", 2, cause)

    def test_a_file_that_other_programs_will_misread_gets_a_warning(self):
        self.chunkrun("run a.h5 --steps 0 -o u.nc --dtype float16", warns="no float16")
        self.chunkrun("run a.h5 --steps 0 -o u.h5 --dtype float16")
        self.chunkrun("run u.h5 --steps 0 -o copy.nc", warns="no float16")


if __name__ == "__main__":
    main()
