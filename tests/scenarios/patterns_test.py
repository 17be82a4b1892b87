"""Many files as one input, against xarray and NumPy on files that they wrote."""

import json
import os
import shutil
from pathlib import Path

from harness import Scenario, h5py, main, netCDF4, np, references, save_h5, xr

LAT = np.linspace(-25, 25, 6)
LON = np.arange(8) * 45.0
START = np.datetime64("2020-02-27", "ns")
HOUR = np.timedelta64(1, "h")


def cells_of(seed, *leading):
    return np.random.default_rng(seed).uniform(270, 300, (*leading, 6, 8)).astype("f4")


def dataset(seed, hours=None, lat=LAT, **more):
    """It has a time axis if `hours` is a list, and a scalar time if it is a number."""
    coordinates = {
        "lat": ("lat", lat, {"units": "degrees_north"}),
        "lon": ("lon", LON, {"units": "degrees_east"}),
    }
    if hours is not None:
        coordinates["time"] = START + np.asarray(hours) * HOUR
    axes = ("time", "lat", "lon")[1 - np.ndim(hours) :]
    sst = (axes, cells_of(seed, *np.shape(hours)), {"units": "K"})
    return xr.Dataset({"sst": sst}, coordinates | more)


class Patterns(Scenario):
    def copy(self, spec, options="", **expected):
        command = f"run '{spec}' --steps 0 -o copy.nc:/sst --force --quiet {options}"
        self.chunkrun(command, **expected)
        return xr.load_dataset("copy.nc")

    def check_joined(self, got, parts):
        expected = xr.concat(parts, "time")
        self.assertEqual(got.sst.dims, ("time", "lat", "lon"))
        for name in ("sst", "time", "lat", "lon"):
            np.testing.assert_array_equal(got[name], expected[name])


class Joining(Patterns):
    def write_months(self):
        """Each file's times have their own epoch and unit, as xarray chooses them."""
        hours = {1: [0, 24, 48], 2: [73], 10: [96, 103, 110, 117]}
        parts = [dataset(number, own) for number, own in hours.items()]
        for number, part in zip(hours, parts, strict=True):
            part.to_netcdf(f"m-{number}.nc", format="NETCDF3_64BIT" if number == 2 else "NETCDF4")
        return parts

    def test_files_join_along_their_first_axis_in_natural_order(self):
        parts = self.write_months()
        Path(".m-3.nc").write_text("a draft")
        self.check_joined(self.copy("*m-*.nc"), parts)
        self.check_joined(self.copy("m-?.nc:/sst"), parts[:2])
        whole = xr.concat(parts, "time")
        for text, index in {
            "[::-1]": np.s_[::-1],
            "[1::3,::-2,1:]": np.s_[1::3, ::-2, 1:],
            "[6:1:-4]": np.s_[6:1:-4],
            "[3]": np.s_[3],
            "[2:,1]": np.s_[2:, 1],
        }.items():
            with self.subTest(text):
                got = self.copy(f"m-*.nc:/sst{text}")
                np.testing.assert_array_equal(got.sst, whole.sst[index])
                np.testing.assert_array_equal(got.time, whole.sst[index].time)

    def test_every_command_takes_a_pattern(self):
        whole = xr.concat(self.write_months(), "time")
        whole.to_netcdf("whole.nc")
        (grid,) = self.report("info 'm-*.nc'")["grids"]
        self.assertEqual((grid["dataset"], grid["shape"]), ("/sst", [8, 6, 8]))
        self.check_stats("'m-*.nc'", 0, whole.sst.mean(dtype="f8"))
        self.chunkrun("diff 'm-*.nc' whole.nc")
        self.chunkrun("plot 'm-*.nc[-1]' -o last.png")
        self.assertTrue(Path("last.png").exists())
        step = "--expr 'u = u[0,1] - u' --steps 3"
        np.testing.assert_array_equal(self.result(f"{step} 'm-*'"), self.result(f"whole.nc {step}"))

    def test_a_series_joins_too(self):
        save_h5("zero.h5", np.zeros((3, 3)))
        save_h5("s-1.h5", np.array([1, 2], "i2"), attributes={"scale_factor": 0.1})
        save_h5("s-2.h5", np.array([4, 8, 16], "f4"))
        got = self.result("zero.h5 --expr 'u = 2 * u' --steps 5 --source 'u@1,1=s-*.h5:/u'")
        self.assertAlmostEqual(got[1, 1], np.polyval([0.1, 0.2, 4, 8, 16], 2), places=12)

    def test_grids_stack_along_their_scalar_time(self):
        parts = [dataset(hour, hour, height=2.0, run=hour // 7) for hour in range(0, 24, 5)]
        for number, part in enumerate(parts):
            part.to_netcdf(f"h{number}.nc")
        got = self.copy("h?.nc")
        self.check_joined(got, parts)
        self.assertEqual(got.height.shape, ())
        np.testing.assert_array_equal(got.sst.run, [0, 0, 1, 2, 2])

    def test_a_time_beside_the_grid_serves_and_without_one_the_axis_is_bare(self):
        for day in (1, 2):
            dataset(day).to_netcdf(f"bare-{day}.nc")
            dataset(day).assign_coords(time=[START + day * HOUR]).to_netcdf(f"beside-{day}.nc")
        self.assertEqual(self.copy("bare-*").sst.dims, ("file", "lat", "lon"))
        self.check_joined(self.copy("beside-*"), [dataset(day, day) for day in (1, 2)])

    def test_a_zarr_folder_may_be_one_of_the_files(self):
        save_h5("part-1.h5", cells_of(1))
        array = Path("part-2.zarr/u")
        array.mkdir(parents=True)
        layout = {
            "shape": [6, 8],
            "chunks": [6, 8],
            "dtype": "<f4",
            "order": "C",
            "fill_value": None,
        }
        plain = {"zarr_format": 2, "compressor": None, "filters": None}
        (array.parent / ".zgroup").write_text('{"zarr_format": 2}')
        (array / ".zarray").write_text(json.dumps(layout | plain))
        cells_of(2).tofile(array / "0.0")
        np.testing.assert_array_equal(self.result("'part-*' --steps 0"), [cells_of(1), cells_of(2)])

    def test_a_file_of_that_very_name_wins(self):
        for name in ("a1.h5", "a2.h5", "a?.h5"):
            save_h5(name, np.full((2, 2), ord(name[1]), "f4"))
        self.check_stats("'a?.h5'", 0, ord("?"))

    def test_a_thousand_files_need_few_descriptors_and_little_memory(self):
        dataset(0, [0]).to_netcdf("model", encoding={"sst": {"zlib": True}})
        for day in range(1000):
            shutil.copy("model", f"day-{day}.nc")
            with h5py.File(f"day-{day}.nc", "r+") as file:
                file["time"][0] = day
                file["sst"][0] = day
        got = self.copy("day-*.nc", "--host-memory 16MiB", shell="ulimit -n 64")
        np.testing.assert_array_equal(got.sst[:, 5, 7], range(1000))
        np.testing.assert_array_equal(got.time, START + np.arange(1000) * 24 * HOUR)


class Times(Patterns):
    def write(self, name, units, times, calendar="standard", bounds=True):
        with netCDF4.Dataset(name, "w") as file:
            for axis, size in {"time": None, "y": 2, "x": 2, "nv": 2}.items():
                file.createDimension(axis, size)
            time = file.createVariable("time", "f8", "time")
            time.setncatts({"units": units, "calendar": calendar})
            time[:] = times
            if bounds:
                time.bounds = "time_bnds"
                file.createVariable("time_bnds", "f8", ("time", "nv"))[:] = np.add.outer(
                    times, [0, 6]
                )
            file.createVariable("sst", "f4", ("time", "y", "x"))[:] = np.ones((len(times), 2, 2))

    def stored(self, **expected):
        self.copy("t-*.nc", **expected)
        return xr.load_dataset("copy.nc", decode_times=False)

    def test_times_and_bounds_take_the_first_files_units(self):
        for calendar, days in {"standard": 60, "noleap": 59, "360_day": 60}.items():
            self.write("t-1.nc", "days since 2020-01-01", [0, 6], calendar)
            self.write("t-2.nc", "hours since 2020-3-1 12:00", [6], calendar)
            got = self.stored()
            self.assertEqual(got.time.units, "days since 2020-01-01")
            np.testing.assert_array_equal(got.time, [0, 6, days + 0.75])
            np.testing.assert_array_equal(got.time_bnds, [[0, 6], [6, 12], [days + 0.75, days + 1]])

    def test_what_cannot_be_joined_is_left_out(self):
        self.write("t-1.nc", "days since 2020-01-01", [0])
        self.write("t-2.nc", "days since 2020-01-01", [1], bounds=False)
        got = self.stored(warns="'time_bnds' of 't-*.nc:/sst' is left out, since 't-2.nc'")
        self.assertEqual(set(got.variables), {"sst", "time"})
        for units, calendar in [("months since 2020-01-01", ""), ("days since 2020-1-1", "noleap")]:
            self.write("t-2.nc", units, [1], calendar)
            got = self.stored(warns=f"left out, since 't-2.nc:/time' is in '{units}'")
            self.assertEqual(set(got.variables), {"sst"})

    def test_times_that_repeat_or_go_back_get_a_warning(self):
        self.write("t-1.nc", "days since 2020-01-01", [0, 1])
        for epoch in ("2020-01-02", "2019-01-01"):
            self.write("t-2.nc", f"days since {epoch}", [0])
            self.stored(warns="out of order, first at index 2")

    def test_coordinates_that_move_with_time_are_joined_too(self):
        depths = [cells_of(10 + day, 1) for day in range(2)]
        for day, depth in enumerate(depths):
            moving = {"depth": (("time", "lat", "lon"), depth), "label": ("time", [f"day {day}"])}
            dataset(day, [day], **moving).to_netcdf(f"d{day}.nc")
        got = self.copy("d?.nc")
        np.testing.assert_array_equal(got.sst.depth, np.concatenate(depths))
        np.testing.assert_array_equal(got.sst.label, ["day 0", "day 1"])


class Encodings(Patterns):
    def test_each_file_has_its_own_packing_fill_and_type(self):
        encodings = [
            {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -1},
            {"dtype": "i2", "scale_factor": 0.003, "add_offset": 290.0, "_FillValue": 32767},
            {"dtype": "u1", "scale_factor": 0.5, "add_offset": 200.0, "_FillValue": 0},
            {"dtype": "f4", "_FillValue": -999.0},
        ]
        for day, encoding in enumerate(encodings):
            part = dataset(day, day)
            part.sst[day, 1] = np.nan
            part.to_netcdf(f"d{day}.nc", encoding={"sst": encoding})
        expected = np.stack([xr.load_dataset(f"d{day}.nc").sst for day in range(4)])
        got = self.copy("d?.nc").sst
        self.assertEqual((got.dtype, got.units), (np.float32, "K"))
        np.testing.assert_allclose(got, expected, rtol=2e-7)
        np.testing.assert_array_equal(got[1], self.copy("d1.nc").sst)
        precise = self.copy("d?.nc[::-1,::-1]", "--precision float64").sst[::-1, ::-1]
        np.testing.assert_array_equal(precise[1], self.copy("d1.nc", "--precision float64").sst)

        raw = self.copy("d?.nc", "--raw", warns="do not all mean the same")
        stored = [xr.load_dataset(f"d{day}.nc", decode_cf=False).sst for day in range(4)]
        np.testing.assert_array_equal(raw.sst, np.stack(stored))

    def test_large_files_are_decoded_in_parts(self):
        counts = np.random.default_rng(0).integers(-99, 99, (2, 700, 900)).astype("i2")
        for number, own in enumerate(counts):
            save_h5(f"{number}.h5", own, attributes={"add_offset": 1000.0 * number})
        self.check_stats("'?.h5'", 0, counts.mean() + 500)
        np.testing.assert_array_equal(self.result("'?.h5' --steps 0")[1], counts[1] + 1000)

    def test_plain_integers_keep_every_bit(self):
        save_h5("1.h5", np.full((2, 2), -5, "i1"))
        save_h5("2.h5", np.full((2, 2), 2**62 + 1, "i8"))
        self.chunkrun("run '?.h5' --steps 0 -o copy.h5")
        with h5py.File("copy.h5") as file:
            self.assertEqual(file["u"][:, 0, 0].tolist(), [-5, 2**62 + 1])

    def test_a_later_files_doubtful_encoding_or_units_are_told_once(self):
        save_h5("1.h5", np.ones((2, 2)), attributes={"units": "K"})
        for name in ("2.h5", "3.h5"):
            save_h5(name, np.ones((2, 2)), attributes={"Slope": 2.0, "units": "degC"})
        self.chunkrun("stats '?.h5'", warns=["'2.h5:/u' has 'Slope'", "1 more of the files differ"])


class Refusals(Patterns):
    def setUp(self):
        super().setUp()
        for day in (1, 2, 3):
            dataset(day, [day]).to_netcdf(f"day-{day}.nc")

    def refuse(self, says, command="stats 'day-*.nc:/sst'"):
        self.chunkrun(command, status=2, says=says)

    def test_a_file_that_does_not_fit_is_named(self):
        dataset(2, [2]).isel(lon=slice(7)).to_netcdf("day-2.nc")
        self.refuse(["'day-2.nc:/sst' has the shape (1, 6, 7)", "(any, 6, 8)"])
        self.refuse("'day-2.nc:/sst' has the shape", "info 'day-*.nc'")
        dataset(2, 2).to_netcdf("day-2.nc")
        self.refuse("'day-2.nc:/sst' has the shape (6, 8)")
        dataset(2, [2]).rename(sst="t").to_netcdf("day-2.nc")
        self.refuse("'day-2.nc' has no dataset '/sst'")
        self.refuse("'day-1.nc' has no dataset '/t'", "stats 'day-*.nc:/t'")
        os.truncate("day-2.nc", 3000)
        self.refuse("'day-2.nc'")
        os.remove("day-2.nc")
        os.symlink("nowhere", "day-2.nc")
        self.refuse("'day-2.nc'")

    def test_info_lists_the_grids_that_all_files_have(self):
        dataset(1, [1]).assign(extra=lambda own: own.sst).to_netcdf("day-1.nc")
        info = self.report("info 'day-*.nc'", warns="'day-2.nc' has no dataset '/extra'")
        self.assertEqual([grid["dataset"] for grid in info["grids"]], ["/sst"])
        self.refuse("as in 'day-*.nc:/", "stats 'day-*.nc'")

    def test_other_coordinates_are_never_joined_in_silence(self):
        dataset(2, [2], LAT.astype("f4")).to_netcdf("day-2.nc")
        self.chunkrun("stats 'day-*.nc'")
        dataset(2, [2], LAT + 1).to_netcdf("day-2.nc")
        self.chunkrun(
            "stats 'day-*.nc' --raw", warns="'day-2.nc:/sst' differs from 'day-1.nc:/sst'"
        )
        dataset(2, [2], LAT[::-1]).to_netcdf("day-2.nc")
        self.refuse("'day-2.nc:/sst' has the coordinates of 'day-1.nc:/sst' flipped")

    def test_no_member_can_be_overwritten(self):
        self.refuse("is also an input", "run 'day-*.nc[0]' --steps 0 -o day-3.nc --force")
        self.refuse("is also an input", "plot 'day-*.nc[0]' -o day-2.nc --force")
        np.testing.assert_array_equal(references.read("day-3.nc", "sst"), cells_of(3, 1))

    def test_slips_with_patterns(self):
        self.refuse("no file matches the pattern 'night-*.nc'", "stats 'night-*.nc:/sst'")
        self.refuse("no file matches", "stats 'day-[12]*.nc'")
        self.refuse("as in 'day-*.nc'", "stats day-1.nc day-2.nc day-3.nc")
        self.refuse("must start with a slash", "stats store.zarr:sst")


if __name__ == "__main__":
    main()
