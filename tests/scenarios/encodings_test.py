"""Stored numbers become the values that their writer meant, or there is a warning."""

import os
from pathlib import Path

from harness import BINARY, Scenario, h5py, main, netCDF4, np, references, save_h5


def save_nc(file, cells, form="NETCDF4", **attributes):
    with netCDF4.Dataset(file, "w", format=form) as opened:
        axes = [
            opened.createDimension(name, side) for name, side in zip("yx", cells.shape, strict=True)
        ]
        variable = opened.createVariable("u", cells.dtype, axes)
        variable[:] = cells
        variable.setncatts(attributes)


def tens_with_a_hole(dtype):
    return np.ma.masked_array(np.full((5, 5), 10, dtype), np.arange(25) == 7)


class DefaultFill(Scenario):
    def test_marks_missing_cells_in_netcdf_files(self):
        kinds = [("NETCDF4", dtype) for dtype in ("f4", "f8", "i2", "u2", "i4", "u4", "i8", "u8")]
        for form, dtype in [*kinds, ("NETCDF3_CLASSIC", "f4"), ("NETCDF3_CLASSIC", "i2")]:
            with self.subTest(form=form, dtype=dtype):
                save_nc("a.nc", tens_with_a_hole(dtype), form)
                self.check_stats("a.nc", 1, 10)

    def test_is_data_in_bytes_and_in_plain_hdf5(self):
        save_nc("a.nc", np.array([[-127, 127]], "i1"))
        self.check_stats("a.nc", 0, 0)
        save_h5("a.h5", np.array([[-32767, 32767]], "i2"))
        self.check_stats("a.h5", 0, 0)

    def test_stays_missing_in_a_copy_of_any_type(self):
        for dtype in ("i2", "i8", "f4"):
            save_nc("a.nc", tens_with_a_hole(dtype))
            for options, stored in (("", dtype), ("--dtype int32", "i4"), ("--nodata 3", dtype)):
                with self.subTest(dtype=dtype, options=options):
                    copy = self.result(f"a.nc --steps 0 {options}")
                    np.testing.assert_array_equal(copy, references.read("a.nc", "u"))
                    with h5py.File("result.nc") as opened:
                        self.assertEqual(opened["u"].dtype, stored)

    def test_leaves_a_copy_of_whole_numbers_exact_and_undeclared(self):
        cells = np.array([[2**62 + 1, -5]], "i8")
        save_nc("a.nc", cells)
        self.result("a.nc --steps 0")
        with h5py.File("result.nc") as opened:
            np.testing.assert_array_equal(opened["u"], cells)
            self.assertNotIn("_FillValue", opened["u"].attrs)


class Attributes(Scenario):
    def check(self, cells, attributes, missing, mean, warns=()):
        with self.subTest(attributes=attributes):
            Path("a.h5").unlink(missing_ok=True)
            save_h5("a.h5", cells, attributes=attributes)
            self.check_stats("a.h5", missing, mean, warns=warns)

    def test_numbers_may_be_written_as_text(self):
        cells = np.array([[2000, 2000, -32767]], "i2")
        for scale, fill in (("0.005", "-32767"), (b"5.e-3f", "-32767s"), ("5D-3", "[-9, -32767.]")):
            self.check(cells, {"scale_factor": scale, "missing_value": fill}, 1, 10)
        self.check(cells, {"valid_range": "0, 3000"}, 1, 2000)
        self.check(cells[:, :2], {"add_offset": " 5 "}, 0, 2005)
        self.check(np.array([[-1, 1]], "i1"), {"_Unsigned": "TRUE"}, 0, 128)
        self.check(np.array([[255, 3]], "u1"), {"_Unsigned": "false"}, 0, 1)

    def test_one_that_makes_no_sense_is_named(self):
        cells = np.array([[2, 4]], "i2")
        self.check(cells, {"scale_factor": "see the manual"}, 0, 3, "scale_factor")
        self.check(cells, {"scale_factor": [0.1, 0.2]}, 0, 3, "scale_factor")
        self.check(cells, {"valid_range": [9, 1]}, 0, 3, "valid range")
        self.check(cells, {"add_offset": np.array((1, 2), "i4,i4")}, 0, 3, "add_offset")
        self.check(cells, {"scale_factor": 0.1, "missing_value": -999.9}, 0, 0.3, "missing_value")
        self.check(cells, {"missing_value": 1e20}, 0, 3)

    def test_a_range_past_the_sign_makes_a_byte_unsigned(self):
        cells = np.array([[0, 100, 200, 255]], "u1").view("i1")
        self.check(cells, {"valid_range": np.array([0, 255], "i2")}, 0, 138.75)
        self.check(cells, {"valid_max": np.int16(254)}, 1, 100)
        self.check(cells.view("u1"), {"valid_range": np.array([0, -2], "i1")}, 1, 100)
        wide = np.array([[5, -1]], "i2")
        self.check(wide, {"valid_range": np.array([0, 65535], "i4")}, 1, 5, "_Unsigned")

    def test_a_packed_range_in_reals_is_of_whichever_it_fits(self):
        kelvins = {"scale_factor": 0.01, "add_offset": 300.0, "valid_range": np.float32([150, 400])}
        self.check(np.array([[-2000, 1000, 20000]], "i2"), kelvins, 1, 295, "unpacked values")
        counts = {"scale_factor": 1e-4, "valid_range": np.float32([0, 10000])}
        self.check(np.array([[5000, 20000]], "i2"), counts, 1, 0.5, "stored numbers")
        sea = {"scale_factor": 0.01, "add_offset": 273.0, "valid_range": np.float32([-300, 4500])}
        self.check(np.array([[2000, 4501, -301]], "i2"), sea, 2, 293, "stored numbers")

    def test_counts_that_float32_merges_get_a_warning_until_a_precision_is_given(self):
        counts = np.arange(16, dtype="i2").reshape(4, 4)
        save_h5("fine.h5", counts, attributes={"scale_factor": 1e-4, "add_offset": 101325.0})
        self.result("fine.h5 --steps 0", warns="--precision float64")
        self.chunkrun("stats fine.h5", warns="--precision float64")
        exact = self.result("fine.h5 --steps 0 --precision float64")
        np.testing.assert_array_equal(exact, counts * 1e-4 + 101325)
        save_h5("coarse.h5", counts, attributes={"scale_factor": 0.1, "add_offset": 101325.0})
        expected = counts.astype("f4") * np.float32(0.1) + np.float32(101325)
        np.testing.assert_array_equal(self.result("coarse.h5 --steps 0"), expected)


class OtherConventions(Scenario):
    def test_their_names_are_given_in_a_warning_wherever_they_stand(self):
        for place, name in [
            *(("g/d/u", name) for name in ("Slope", "INTERCEPT", "FillValue", "no_data")),
            ("g/d/u", "Scale Factor"),
            ("g/d", "scale_factor"),
            ("g/d/what", "gain"),
            ("g/what", "undetect"),
        ]:
            with self.subTest(place=place, name=name), h5py.File("a.h5", "w") as opened:
                opened["g/d/u"] = np.full((3, 3), 4, "i2")
                (opened.get(place) or opened.create_group(place)).attrs[name] = 7
                opened.close()
                self.check_stats("a.h5", 0, 4, warns=name)
                self.check_stats("a.h5 --raw", 0, 4)

    def test_those_that_change_nothing_get_none(self):
        same = {"_FillValue": -9, "MissingValue": -9, "Slope": 1, "Offset": 0, "scale": "1:24000"}
        save_h5("a.h5", np.array([[4, -9]], "i2"), attributes=same)
        self.check_stats("a.h5", 1, 4)

    def test_they_stay_on_a_copy_and_leave_a_changed_field(self):
        save_h5("a.h5", np.full((3, 3), 4, "i2"), attributes={"Slope": 0.5, "title": "counts"})
        with h5py.File("a.h5", "a") as opened:
            opened.attrs["nodata"] = 0
        for arguments, are_kept in (("--steps 0", True), ("--expr 'u = u / 2'", False)):
            self.result(f"a.h5 {arguments}", warns="'Slope' = 0.5, 'nodata' = 0 on '/'")
            with h5py.File("result.nc") as opened:
                self.assertEqual("Slope" in opened["u"].attrs, are_kept)
                self.assertEqual("nodata" in opened.attrs, are_kept)
                self.assertIn("title", opened["u"].attrs)


class Storage(Scenario):
    def test_a_dataset_that_cannot_be_opened_is_never_passed_over(self):
        save_h5("a.h5", np.ones((6, 7), "f4"), "z", chunks=(3, 7))
        save_h5("a.h5", np.zeros((6, 7), "f4"), "mask")
        # Its layout gets a version from the future: 3 is the version, 2 chunked and 3 the rank.
        contents = Path("a.h5").read_bytes()
        self.assertEqual(contents.count(b"\x03\x02\x03"), 1)
        Path("a.h5").write_bytes(contents.replace(b"\x03\x02\x03", b"\x63\x02\x03"))
        self.chunkrun("stats a.h5", status=2, says=["a.h5:/z", "version", "a.h5:/mask"])
        self.chunkrun("info a.h5", warns="a.h5:/z")
        self.check_stats("a.h5:/mask", 0, 0)

    def test_nor_is_a_broken_link(self):
        save_h5("a.h5", np.ones((2, 2)), "mask")
        with h5py.File("a.h5", "a") as opened:
            opened["z"] = h5py.ExternalLink("gone.h5", "z")
        self.check_stats("a.h5", 0, 1, warns="gone.h5")

    def test_a_raw_file_must_hold_all_of_its_cells(self):
        parts = [("one.raw", 8, 200), ("two.raw", 0, h5py.h5f.UNLIMITED)]
        save_h5("a.h5", np.ones((10, 10), "f4"), external=parts)
        self.check_stats("a.h5", 0, 1)
        os.truncate("two.raw", 199)
        self.chunkrun("stats a.h5", status=2, says=["two.raw", "cut short"])

    def test_no_file_on_the_way_to_an_input_is_an_output(self):
        save_h5("c.h5", np.ones((2, 2)))
        save_h5("y.h5", [0.0, 1.0], "y")
        for file, target in (("b.h5", "c.h5"), ("a.h5", "b.h5")):
            with h5py.File(file, "w") as opened:
                opened["u"] = h5py.ExternalLink(target, "u")
                opened["y"] = h5py.ExternalLink("y.h5", "y")
        with h5py.File("c.h5", "a") as opened:
            opened["u"].dims[0].label = "y"
        for output in ("b.h5", "c.h5", "y.h5"):
            self.chunkrun(f"run a.h5:/u --steps 0 -o {output} --force", 2, "also an input")

    def test_a_file_system_without_locks_is_read_and_written(self):
        save_h5("a.h5", np.ones((4, 4), "f4"))
        env = {"LD_PRELOAD": str(BINARY.parent / "tests/libno_flock.so")}
        self.check_stats("a.h5", 0, 1, env=env)
        for steps in (2, 4):
            job = f"a.h5 --stencil mean5 --steps {steps} --checkpoint saves --resume"
            np.testing.assert_array_equal(self.result(job, env=env, warns="has no locks"), 1)


if __name__ == "__main__":
    main()
