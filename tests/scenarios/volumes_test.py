"""Stencils on three axes, against NumPy."""

import json
import os
import re
import subprocess
import time
import warnings
from pathlib import Path

from harness import (
    BINARY,
    Scenario,
    full_only,
    h5py,
    main,
    netCDF4,
    np,
    references,
    save_h5,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

SHAPE = (11, 13, 37)
PAGED = "--tile 2x3 --device-memory 48KiB --host-memory 24KiB --devices 0,0"
PADDING = {"nearest": "edge", "wrap": "wrap", "reflect": "symmetric", "mirror": "reflect"}


def noise(shape=SHAPE, seed=1):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype("f4")


def padded(cells, width, modes):
    """Pads the last three axes, planes first. Each mode is a name, or a pair of constants."""
    for axis, mode in zip((-3, -2, -1), modes, strict=True):
        widths = [(0, 0)] * cells.ndim
        widths[axis] = (width, width)
        if isinstance(mode, str):
            cells = np.pad(cells, widths, PADDING[mode])
        else:
            cells = np.pad(cells, widths, constant_values=mode)
    return cells


def neighbours(cells, width=1, modes=("nearest",) * 3):
    """Gives a function of three offsets."""
    around = padded(cells, width, modes)
    return lambda *offsets: around[
        (
            ...,
            *(
                slice(width + d, width + d + n)
                for d, n in zip(offsets, cells.shape[-3:], strict=True)
            ),
        )
    ]


def six_round(u):
    at = neighbours(u)
    return [at(-1, 0, 0), at(1, 0, 0), at(0, -1, 0), at(0, 1, 0), at(0, 0, -1), at(0, 0, 1)]


def mean7(u, steps=1):
    for _ in range(steps):
        u = sum(six_round(u), u) * (np.float32(1) / np.float32(7))
    return u


class Language(Scenario):
    def test_mean7_has_numpys_bits_under_any_schedule(self):
        u = noise()
        for options in ("", PAGED, "--kernel general"):
            got = self.outputs(f"--stencil mean7 --steps 9 {options}", ["u"], u=u)["u"]
            assert_array_equal(got, mean7(u, 9), options)

    @full_only
    def test_heat3d_keeps_its_heat_and_records_it(self):
        u = expected = noise()
        options = "--stencil heat3d --steps 6 --record 'heat=grid_sum(u)' --record-every 3"
        got = self.outputs(options, ["u", "heat"], u=u)
        for _ in range(6):
            expected = expected + 0.125 * (sum(six_round(expected)) - 6 * expected)
        assert_allclose(got["u"], expected, atol=1e-6)
        assert_allclose(got["heat"], [u.sum(dtype="f8")] * 2, atol=1e-4)

    def test_each_axis_has_its_own_name_offset_and_boundary(self):
        text = "u = u[-3,2,1] - 0.5 * u[1,-3,-2] + 0.25 * u[2,1,3]"
        text += " + (plane + planes * (row + rows * (col + cols)))"
        cases = {
            "front=constant:1,back=constant:2,y=wrap,x=mirror": ((1, 2), "wrap", "mirror"),
            "z=reflect,top=constant:3,bottom=constant:4,x=constant:5": ("reflect", (3, 4), (5, 5)),
        }
        for boundary, modes in cases.items():
            for shape in ((5, 7, 19), (1, 2, 3), (2, 5, 1)):
                u = noise(shape)
                at = neighbours(u, 3, modes)
                plane, row, col = np.indices(shape)
                place = (plane + shape[0] * (row + shape[1] * (col + shape[2]))).astype("f4")
                expected = at(-3, 2, 1) - 0.5 * at(1, -3, -2) + 0.25 * at(2, 1, 3) + place
                got = self.outputs(f"--expr '{text}' --boundary {boundary}", ["u"], u=u)["u"]
                assert_array_equal(got, expected, f"{boundary} on {shape}")

    def test_a_running_mean_along_time(self):
        u = noise((40, 3, 5))
        got = self.outputs("--expr 'u = mean(u[box(7, 0, 0)])' --boundary z=reflect", ["u"], u=u)
        at = neighbours(u, 7, ("reflect",) * 3)
        assert_allclose(got["u"], np.mean([at(d, 0, 0) for d in range(-7, 8)], axis=0), atol=1e-6)

    @full_only
    def test_large_boxes_are_scipys_under_any_budget(self):
        u = noise((41, 37, 19))
        text = "a = mean(u[box(6, 8, 3)]); b = max(u[box(90, 0, 0)])"
        options = f"--expr '{text}' --boundary z=reflect,y=wrap,x=constant:2"
        modes = {"mode": ("reflect", "wrap", "constant"), "cval": 2}
        got = self.outputs(options, ["a", "b"], u=u)
        assert_allclose(got["a"], ndimage.uniform_filter(u, (13, 17, 7), **modes), atol=1e-6)
        assert_array_equal(got["b"], ndimage.maximum_filter(u, (181, 1, 1), **modes))
        paged = self.outputs(f"{options} --tile 9x7 --device-memory 3MiB", ["a"], u=u)
        assert_array_equal(paged["a"], got["a"])

    def test_a_gaussian_and_a_correlation_are_scipys(self):
        u, weights = noise(), noise((2, 3, 4), 2)
        save_h5("k.h5", weights)
        text = "table k; a = gaussian(u, 0.3, 0.6, 0.4); b = correlate(u, k)"
        text += "; c = k[plane - 1, 1.5, col]"
        got = self.outputs(
            f"--expr '{text}' --table k=k.h5 --boundary reflect", ["a", "b", "c"], u=u
        )
        assert_allclose(got["a"], ndimage.gaussian_filter(u, (0.3, 0.6, 0.4)), atol=1e-6)
        assert_allclose(got["b"], ndimage.correlate(u, weights), atol=1e-5)
        plane, _, col = np.indices(SHAPE)
        assert_array_equal(got["c"], weights[np.clip(plane - 1, 0, 1), 1, np.minimum(col, 3)])

    @full_only
    def test_wide_gaussians_variances_and_percentiles_are_numpys_under_any_budget(self):
        u = 1000 + noise((19, 17, 23))
        gappy = np.where(noise(u.shape, 2) > 0.4, np.nan, u)
        gappy[:, :8] = np.nan

        def folded(fold, cells, *radii, **options):
            around = np.pad(cells.astype("f8"), [(r, r) for r in radii], "edge")
            windows = np.lib.stride_tricks.sliding_window_view(around, [2 * r + 1 for r in radii])
            return fold(windows, axis=(3, 4, 5), **options)

        def blurred(cells):
            return ndimage.gaussian_filter(cells.astype("f8"), (5, 1, 2), mode="nearest")

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            cases = {
                "nangaussian(g, 5, 1, 2)": blurred(np.nan_to_num(gappy))
                / blurred(~np.isnan(gappy)),
                "std(u[box(9, 2, 3)])": folded(np.std, u, 9, 2, 3),
                "nanvar(g[box(2, 3, 8)])": folded(np.nanvar, gappy, 2, 3, 8),
                "var((0 * u + 1000.1)[box(3, 3, 3)]) == 0": np.ones(u.shape),
                "percentile(u[box(1, 1, 1)], 35)": folded(np.percentile, u, 1, 1, 1, q=35),
                "nanpercentile(g[box(2, 2, 2)], 90)": folded(
                    np.nanpercentile, gappy, 2, 2, 2, q=90
                ),
                "median(u[box(3, 3, 3)])": folded(np.median, u, 3, 3, 3),
            }
        for text, expected in cases.items():
            options = f"--expr 'let both = u + g; a = {text}'"
            got = self.outputs(options, ["a"], u=u, g=gappy)["a"]
            assert_allclose(got, expected, rtol=1e-6, atol=5e-5, err_msg=text)
            paged = self.outputs(f"{options} --tile 5x6 --devices 0,0", ["a"], u=u, g=gappy)["a"]
            assert_array_equal(paged, got, text)

    def test_a_size_of_three_numbers_makes_a_volume_and_only_there_are_its_words_special(self):
        got = self.result("--size 3x4x5 --expr 'u = 100 * plane + 10 * row + col + planes'")
        plane, row, col = np.indices((3, 4, 5))
        assert_array_equal(got, 100 * plane + 10 * row + col + 3)
        flat = self.outputs("--expr 'let cell_dz = 2; u = plane * cell_dz'", ["u"], plane=noise())
        assert_array_equal(flat["u"], 2 * noise())

    def test_what_a_volume_cannot_do_is_refused_by_name(self):
        save_h5("a.h5", noise())
        save_h5("flat.h5", noise()[0])
        for arguments, says in {
            "a.h5 --expr 'u = u[1,0,0] + u[1,0]'": "three offsets",
            "--size 3x4x5 --stencil heat": "three offsets",
            "a.h5 --expr 'u = u[1,0,0] + sum(u[box(1, 2)])'": "one radius or three",
            "a.h5 --expr 'u = sum(u[1,0,0][disk(2)])'": "no disks",
            "a.h5 --expr 'u = gaussian(u[1,0,0], 2, 1)'": "one sigma or three",
            "a.h5 --expr 'u = gaussian(u, 1, 1, 251)'": "from 0 to 250",
            "a.h5 --expr 'u = gaussian(gaussian(u, 3, 3, 3), 3)'": "a stage of its own",
            "a.h5 --expr 'u = median(u[box(5, 5, 5)])'": "for that in a volume is 729",
            "a.h5 --expr 'table k; u = correlate(u, k)' --table k=a.h5": "three in a volume",
            "a.h5 --expr 'table k; u = correlate(u[0,0,0], k)' --table k=a.h5": "is 4096",
            "a.h5 --expr 'table k = [[[1], [2]], [[3]]]; u = k[0,0,0]'": "this plane has 1 row",
            "a.h5 --stencil heat --boundary z=wrap": "runs on 2D grids",
            "a.h5 --stencil mean7 --boundary front=wrap": "z=wrap",
            "flat.h5 --stencil mean7": "a volume has three axes",
            "--size 4x5 --stencil mean7": "planes, rows and columns",
            "--size 3x0x5 --stencil mean7": "not a volume's size",
            "a.h5 --size 12x13x37 --stencil mean7": "is 11x13x37",
            "a.h5 --stencil mean7 --source u@1,2=1": "must have a plane",
            "a.h5 --stencil mean7 --source u@1,2,37=1": "outside the 11x13x37 grid",
            "flat.h5 --stencil heat --source u@0,1,2=1": "must have no plane",
            "--size 2x2x300000 --stencil mean7 --share volume": "too long to share",
        }.items():
            self.chunkrun(f"run {arguments} -o no.h5", status=2, says=says)
        self.assertFalse(Path("no.h5").exists())


class Shot(Scenario):
    def test_the_traces_are_numpys_under_any_budget(self):
        velocity = (2000 + 500 * noise((27, 29, 31))).astype("f4")
        options = (
            "--stencil acoustic3d --set sponge=12 --set free_surface=1 --steps 40 "
            "--source 'u@3,14,15=sin(step / 5)' --receivers 'traces=u[1:6:2,20:8:-5,::3]'"
        )
        traces = self.outputs(options, ["traces"], velocity=velocity)["traces"]
        paged = self.outputs(f"{options} --device-memory 400KiB", ["traces"], velocity=velocity)
        assert_array_equal(paged["traces"], traces)
        assert_array_equal(references.read("outputs.h5", "traces_plane"), np.repeat([1, 3, 5], 33))

        places = np.indices(velocity.shape)
        from_edge = np.minimum(places, places[:, ::-1, ::-1, ::-1])
        from_edge[0] = places[0, ::-1]
        courant = velocity.astype(float) * 0.001 / 10
        keep = 1 - courant * 10 / 12**3 * (np.maximum(12 - from_edge, 0) ** 2).sum(axis=0)
        weights = [-1 / 560, 8 / 315, -1 / 5, 8 / 5, -205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]
        u = previous = np.zeros(velocity.shape)
        for step, samples in enumerate(traces):
            curvature = sum(ndimage.correlate1d(u, weights, i, mode="constant") for i in range(3))
            u, previous = keep * (2 * u - keep * previous + courant**2 * curvature), u
            u[3, 14, 15] += np.sin(step / 5)
            assert_allclose(samples, u[1:6:2, 20:8:-5, ::3].ravel(), rtol=0, atol=2e-5)
        self.assertGreater(abs(traces).max(), 1)


class Files(Scenario):
    def test_leading_axes_are_a_batch_and_smaller_inputs_serve_them_all(self):
        u, w, land = noise((2, *SHAPE)), noise(seed=2), noise(SHAPE[1:], 3)
        got = self.outputs(
            "--expr 'u = u[1,0,0] + w * land' --steps 2 --every 1", ["u"], u=u, w=w, land=land
        )
        first = neighbours(u)(1, 0, 0) + w * land
        assert_array_equal(got["u"], [first, neighbours(first)(1, 0, 0) + w * land])

    def test_a_short_last_axis_is_taken_for_colours_only_by_a_2d_stencil(self):
        save_h5("a.h5", noise((17, 17, 3)))
        self.chunkrun("run a.h5 --stencil mean5 -o flat.h5", warns="along the last two")
        self.chunkrun("run a.h5 --stencil mean7 -o b.h5", warns=())

    def test_a_size_repeats_2d_inputs_in_every_plane(self):
        self.chunkrun("generate -o flat.nc --shape 4x5 --noise uniform --cell-size 10")
        got = self.result("flat.nc --size 3x4x5 --expr 'u = u + plane'")
        flat = references.read("flat.nc", "u").astype("f4")
        assert_array_equal(got, flat + np.arange(3, dtype="f4")[:, None, None])
        with netCDF4.Dataset("result.nc") as file:
            self.assertEqual(file["u"].dimensions, ("plane", "y", "x"))
            assert_array_equal(file["x"][:], np.arange(5, 50, 10))

    def test_fractal_noise_is_smooth_along_every_axis(self):
        self.chunkrun("generate -o a.h5 --shape 60x61x62 --noise fractal --wavelength 20")
        u = references.read("a.h5", "u")
        self.assertTrue(abs(u).max() < 1 and u.std() > 0.2)
        steps = [np.diff(u, axis=axis).std() / u.std() for axis in range(3)]
        self.assertTrue(min(steps) > 0.1 and max(steps) < min(0.4, 1.3 * min(steps)), steps)

    def test_every_format_keeps_the_cells_and_the_coordinates(self):
        make = "--shape 9x300x301 --noise uniform --cell-size 10 --units K"
        self.chunkrun(f"generate -o a.nc {make} --compress gzip --device-memory 1MiB")
        u = references.read("a.nc", "u").astype("f4")
        self.assertLess(abs(u.mean() - 0.5), 0.01)
        self.assertFalse((u[0] == u[1]).all())
        self.chunkrun("run a.nc --stencil mean7 -o b.zarr --preview b.png")
        self.chunkrun("run b.zarr --stencil mean7 -o c.nc --device-memory 1MiB")
        with netCDF4.Dataset("c.nc") as file:
            self.assertEqual((file["u"].dimensions, file["u"].units), (("z", "y", "x"), "K"))
            assert_array_equal(file["z"][:], np.arange(5, 90, 10))
            assert_array_equal(file["u"][:], mean7(u, 2))

    def test_cell_sizes_and_coordinates_come_from_the_file(self):
        depths = np.array([0, 10, 30, 70.0])
        with netCDF4.Dataset("a.nc", "w") as file:
            for name, values in (("depth", depths), ("y", [9, 6, 3]), ("x", [0, 2, 4, 6, 8])):
                file.createDimension(name, len(values))
                file.createVariable(name, "f8", (name,))[:] = values
                file[name].units = "m"
            file["depth"].positive = "down"
            file.createVariable("u", "f4", ("depth", "y", "x"))[:] = 0
        text = "u = u[0,0,0] + cell_dz + 1000 * (cell_dx + cell_dy * coord_x())"
        expected = -np.gradient(depths)[:, None, None] + 1000 * (2 - 3 * np.arange(0, 9, 2))
        assert_array_equal(self.result(f"a.nc --expr '{text}'"), expected + np.zeros((4, 3, 5)))

    def test_smoothing_an_ocean_current_skips_the_sea_floor(self):
        if "CHUNKRUN_TEST_DATA" not in os.environ:
            self.skipTest("it needs CHUNKRUN_TEST_DATA")
        path = Path(os.environ["CHUNKRUN_TEST_DATA"]) / "hycom_current.nc"
        text = "u = isnan(u) ? nan : nanmean(u[box(1, 1, 1)])"
        got = self.result(f"{path}:/u --expr '{text}' --boundary constant:nan --steps 3")
        u = references.read(path, "u")
        self.assertTrue(u.shape == (1, 33, 52, 57) and 0.1 < np.isnan(u).mean() < 0.9)
        for _ in range(3):
            at = neighbours(u, 1, [(np.nan, np.nan)] * 3)
            with warnings.catch_warnings():
                # NumPy warns of a window that holds only NaNs.
                warnings.simplefilter("ignore", RuntimeWarning)
                mean = np.nanmean([at(*(d - 1 for d in i)) for i in np.ndindex(3, 3, 3)], axis=0)
            u = np.where(np.isnan(u), np.nan, mean)
        assert_allclose(got, u, rtol=0, atol=1e-6)
        assert_array_equal(references.read("result.nc", "Depth"), references.read(path, "Depth"))

    @full_only
    def test_a_running_job_shows_its_volume(self):
        name = f"volume-{os.getpid()}"
        text = "u = 1000 * plane + 50 * row + col + 0 * step"
        command = [BINARY, "run", "--size=11x13x37", "--expr", text, "--steps=1000000000000"]
        with subprocess.Popen([*command, "--share", name, "-o", "never.h5", "--quiet"]) as job:
            try:
                while not re.search(r"step: +[1-9]", self.attempt(f"status {name}").stdout):
                    self.assertIsNone(job.poll())
                    time.sleep(0.1)
                self.assertEqual(self.report(f"status {name}")["shape"], list(SHAPE))
                whole = self.result(f"shm://{name} --steps 0")
                part = self.result(f"'shm://{name}/u[9:2:-3,4,1::5]' --steps 0")
            finally:
                job.terminate()
        plane, row, col = np.indices(SHAPE)
        assert_array_equal(whole, 1000 * plane + 50 * row + col)
        assert_array_equal(part, whole[9:2:-3, 4, 1::5])

    def test_a_resumed_job_has_the_bits_of_an_unbroken_one(self):
        save_h5("a.h5", noise())
        job = "run a.h5 --stencil mean7 --every 2 -o u=out.h5 --checkpoint work --resume"
        self.chunkrun(f"{job} --steps 4")
        with h5py.File("work/checkpoint.h5") as file:
            assert_array_equal(file["fields/u"], mean7(noise(), 4))
            self.assertEqual(json.loads(file.attrs["chunkrun_checkpoint"])["format"], 3)
        self.chunkrun(f"{job} --steps 8 --boundary z=wrap", status=2, says="different boundary")
        self.chunkrun(f"{job} --steps 8 {PAGED}", says="from the checkpoint of step 4")
        assert_array_equal(
            references.read("out.h5", "u"), [mean7(noise(), n) for n in (2, 4, 6, 8)]
        )


class Budgets(Scenario):
    def test_lines_that_are_too_long_are_refused_with_the_budget_that_would_do(self):
        job = "run --size 5x7x20011 --stencil mean7 --steps 3 -o out.h5 --force"
        for budget, says in (("--device-memory", "whole lines"), ("--host-memory", "1x1x20011")):
            refusal = self.chunkrun(f"{job} {budget} 64KiB", status=2, says=says).stderr
            least = int(re.search(r"works is (\d+) bytes", refusal)[1])
            self.chunkrun(f"{job} {budget} {least - 1}", status=2, says=says)
            report = self.report(f"{job} {budget} {least}")
            self.assertEqual(report["shape"], [5, 7, 20011])

    def test_a_paged_volume_is_skewed_over_whole_planes(self):
        plan = self.report(
            "plan --size 2048x256x256 --stencil mean7 --steps 256 --device-memory 64MiB"
        )
        self.assertEqual(plan["plan"]["window"][1:], [256, 256])
        self.assertTrue(plan["devices"][0]["skewed"])
        self.assertLess(plan["cells_computed"], 1.01 * 256 * 2048 * 256 * 256)

    def test_a_shallow_volume_feeds_every_device(self):
        plan = self.report("plan --size 9x2048x2048 --stencil mean7 --steps 16 --devices 0,0,0,0")
        self.assertEqual([device["windows"] > 0 for device in plan["devices"]], [True] * 4)
        self.assertLess(plan["cells_computed"], 1.1 * 16 * 9 * 2048 * 2048)

    @full_only
    def test_every_cell_of_a_volume_of_over_2_to_the_32(self):
        sides = (4099, 1031, 1021)
        text = "field u: uint8; init u = (plane + 3 * row + 7 * col) % 251; u = u[1,-1,1]"
        size = "x".join(map(str, sides))
        self.chunkrun(
            f"run --size {size} --expr '{text}' --boundary wrap -o u.h5 --compress gzip:1 "
            "--device-memory 256MiB --host-memory 1GiB --scratch ."
        )
        row, col = np.indices(sides[1:])
        in_plane = 3 * ((row - 1) % sides[1]) + 7 * ((col + 1) % sides[2])
        expected = [((in_plane + plane) % 251).astype("u1") for plane in range(251)]
        with h5py.File("u.h5") as file:
            for plane in range(sides[0]):
                self.assertTrue((file["u"][plane] == expected[(plane + 1) % sides[0] % 251]).all())

    def test_a_source_in_a_volume_of_over_2_to_the_32_cells(self):
        sides = (4099, 1031, 1021)
        plane, row, col = (side - 4 for side in sides)
        size = "x".join(map(str, sides))
        got = self.outputs(
            f"--size {size} --stencil mean7 --steps 3 --source u@{plane},{row},{col}=7 "
            f"--receivers 'near=u[{plane - 3}:,{row - 3}:,{col - 3}:]' --device-memory 256MiB",
            ["near"],
        )
        u = np.zeros((7, 7, 7), "f4")
        for samples in got["near"]:
            u = mean7(u)
            u[3, 3, 3] += 7
            assert_array_equal(samples, u.ravel())


if __name__ == "__main__":
    main()
