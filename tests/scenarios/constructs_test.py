"""Functions, shifts, loops, totals, tables, windows and random numbers against NumPy and SciPy.

Each kernel takes about a second to compile, so one stencil holds many checks.
"""

import math
import os
from functools import partial
from pathlib import Path

from harness import Scenario, full_only, h5py, main, np, references, save_h5
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, special, stats

box, disk, focal = references.box, references.disk, references.focal
nanmode, padded = references.nanmode, references.padded

SHAPE = (29, 43)
MODES = {name: name for name in ("nearest", "wrap", "reflect", "mirror", "odd")}
MODES["constant"] = "constant:2.5"


def boundaries_of(fields):
    """Each field is named after its mode."""
    return "".join(f"boundary {field}/{MODES[field]}\n" for field in fields)


def noise(seed=1, shape=SHAPE):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype("f4")


def with_holes(cells):
    """Two lone cells, and a block that holds whole windows."""
    cells = cells.copy()
    cells[0, 1] = cells[25, 6] = cells[2:11, 30:41] = np.nan
    return cells


def shifted(cells, dy, dx, mode):
    rows, cols = cells.shape
    return padded(cells, abs(dy), abs(dx), mode)[abs(dy) + dy :, abs(dx) + dx :][:rows, :cols]


class Constructs(Scenario):
    def run_text(self, text, names, options="", **inputs):
        Path("test.stencil").write_text(text)
        return self.outputs(f"--stencil test.stencil {options}", names, **inputs)

    def check(self, cases, above="", options="", atol=0, **inputs):
        """Each key of `cases` is an expression, and its value the cells that it must give."""
        names = [f"out{index}" for index in range(len(cases))]
        lines = [f"{name} = {text}" for name, text in zip(names, cases, strict=True)]
        got = self.run_text("\n".join([above, *lines]), names, options, **inputs)
        for name, (text, expected) in zip(names, cases.items(), strict=True):
            with self.subTest(text):
                assert_allclose(got[name], expected, rtol=0, atol=atol)


class Composition(Constructs):
    def test_a_function_is_its_text_written_out(self):
        u, v = noise(1), noise(2)
        row, col = np.indices(SHAPE)
        at = partial(shifted, mode="nearest")
        above = """
            param gain = 3
            def square(u) = u * u
            def norm(a, b) = sqrt(square(a) + square(b))
            def slope(x) = gain * (x[0,1] - x[0,-1])
            def swapped(v, u) = u - v
            let position = 100 * row + col
            let record = u + 1; let table = v + 1; let box = record * table
        """
        slope = 3 * (at(u * v, 0, 1) - at(u * v, 0, -1))
        cases = {
            "square(v + 1)": (v + 1) * (v + 1),
            "norm(u, v[1,0])": np.sqrt(u * u + at(v, 1, 0) ** 2),
            "slope(u * v)": slope,
            "slope(slope(u))": 3 * (3 * (at(u, 0, 2) - u) - 3 * (u - at(u, 0, -2))),
            "swapped(u, v)": v - u,
            "position[-2,3]": 100 * (row - 2) + col + 3,
            "((u[0,2])[0,-3])[1,1]": at(u, 1, 0),
            "box": (u + 1) * (v + 1),
        }
        self.check(cases, above, u=u, v=v)

    def test_a_shift_applies_each_fields_own_boundary(self):
        u = noise()
        row = np.indices(SHAPE)[0].astype("f4")
        cases = {}
        for field, mode in MODES.items():
            for dy, dx in ((-1, 2), (33, -95)):
                first, second = shifted(u, dy, dx, mode), shifted(u, dy + 1, dx, mode)
                text = f"({field} * abs({field}[1,0]) + row)[{dy},{dx}]"
                cases[text] = first * abs(second) + (row + dy)
        around = np.pad(u, 2, "symmetric")
        around[:, :2] *= -1
        around[-2:] *= -1
        cases |= {"sides[-2,-2]": around[:-4, :-4], "sides[2,-1]": around[4:, 1:-3]}
        cases["sides[1,2]"] = around[3:-1, 4:]
        above = (
            boundaries_of(MODES) + "boundary sides/left=odd,right=reflect,top=reflect,bottom=odd"
        )
        self.check(cases, above, sides=u, **dict.fromkeys(MODES, u))

    def test_a_fixed_edge_is_as_deep_as_the_shifted_reads(self):
        u = noise()
        text = "boundary fixed; let rise = u[0,1] - u; u = rise[-1,1] + u[1,0]"
        expected = u.copy()
        expected[1:-1, :-2] = (u[:-2, 2:] - u[:-2, 1:-1]) + u[2:, :-2]
        assert_array_equal(self.run_text(text, ["u"], u=u)["u"], expected)

    def test_repeat_takes_its_stages_in_turn(self):
        text = """
            param turns = 1
            boundary wrap
            v = v + 1
            repeat turns {
                u = 0.5 * (u[0,1] + v)
                then
                v = v[1,0] - 0.25 * u
            }
            repeat turns - 7 { v = 0 }
            u = u - v
        """
        u, v = noise(1), noise(2)
        got = self.run_text(text, ["u", "v"], "--set turns=7 --steps 3", u=u, v=v)
        for _ in range(3):
            v = v + 1
            for _ in range(7):
                u = 0.5 * (np.roll(u, -1, 1) + v)
                v = np.roll(v, -1, 0) - 0.25 * u
            u = u - v
        assert_array_equal(got["u"], u)
        assert_array_equal(got["v"], v)

    def test_the_functions_of_one_cell_are_numpys(self):
        u, v = 3 * noise(1), noise(2)
        u[0, :3], v[1, :2] = (0, -0.0, np.nan), (0, -0.0)
        x = u.astype(float)
        self.check(
            {
                "sign(u)": np.sign(x),
                "copysign(u, v)": np.copysign(x, v),
                "log10(abs(u) + 0.125)": np.log10(abs(x) + 0.125),
                "log2(abs(u) + 0.125)": np.log2(abs(x) + 0.125),
                "cbrt(u)": np.cbrt(x),
                "sinh(u)": np.sinh(x),
                "cosh(u)": np.cosh(x),
                "erf(u)": special.erf(x),
            },
            atol=5e-6,
            u=u,
            v=v,
        )


class Totals(Constructs):
    def test_totals_are_exact_and_skip_missing_cells(self):
        u = with_holes(noise().astype(float) * 10.0 ** (20 * noise(2)))
        u[5, 5], u[20, 20] = 1e40, -1e40
        cells, rise = u[~np.isnan(u)], np.diff(u, axis=1)
        cases = {
            "grid_sum(u)": math.fsum(cells),
            "grid_mean(u)": math.fsum(cells) / cells.size,
            "grid_min(u)": -1e40,
            "grid_max(u - 1e40 * (row == 5))": np.nanmax(np.delete(u, 5, axis=0)),
            "grid_count(u > 0)": np.count_nonzero(cells > 0),
            "grid_count(u)": cells.size,
            "grid_sum(abs(u[0,1] - u))": math.fsum(abs(rise[~np.isnan(rise)])),
            "grid_count(u > grid_mean(u))": np.count_nonzero(cells > math.fsum(cells) / cells.size),
        }
        self.check(cases, dtype="f8", u=u)

    def test_a_total_is_of_its_stages_grid_on_two_devices(self):
        text = """
            let before = grid_max(abs(u))
            u = u[0,1] + 0.5 * u[-1,0]
            then
            u = u - grid_sum(u) / 2048
            repeat 2 { u = u * (before / grid_max(abs(u))) + 0.125 }
            record total = grid_sum(u)
            record rough = grid_max(abs(u[1,0] - u)) + step
        """
        start = u = noise()
        totals, roughness = [], []
        for step in range(1, 7):
            before = abs(u).max()
            u = shifted(u, 0, 1, "nearest") + 0.5 * shifted(u, -1, 0, "nearest")
            u = u - np.float32(math.fsum(u.flat) / 2048)
            for _ in range(2):
                u = u * (before / abs(u).max()) + 0.125
            totals.append(math.fsum(u.flat))
            roughness.append(float(abs(np.diff(u, axis=0)).max()) + step)
        options = "--steps 6 --record-every 2 --tile 16x16 --devices 0,0"
        got = self.run_text(text, ["u", "total", "rough"], options, u=start)
        assert_array_equal(got["u"], u)
        assert_array_equal(got["total"], totals[1::2])
        assert_array_equal(got["rough"], roughness[1::2])


class Tables(Constructs):
    def test_tables_are_indexed_and_correlated_as_in_scipy(self):
        u = noise()
        row, col = np.indices(SHAPE)
        curve, even = np.array([5, -1, 0.5, 8]), np.array([[1, 2, 3, 4], [-5, 6, 0, 8]])
        wide = noise(2, (11, 15)) / 8
        save_h5("wide.h5", wide)
        above = """
            table curve = [5, -1, 0.5, 8]
            table even = [[1, 2, 3, 4], [-5, 6, 0, 8]]
            table wide
            boundary v/mirror
        """
        cases = {
            "curve[col - 20]": curve[np.clip(col - 20, 0, 3)],
            "curve[floor(4 * u)]": curve[np.clip(np.floor(4 * u), 0, 3).astype(int)],
            "even[row % 3, col - 1]": even[np.minimum(row % 3, 1), np.clip(col - 1, 0, 3)],
            "wide[row, col]": wide[np.minimum(row, 10), np.minimum(col, 14)],
            "correlate(u, even)": ndimage.correlate(u, even, mode="nearest"),
            "correlate(v * v, wide)": ndimage.correlate(u * u, wide, mode="mirror"),
        }
        self.check(cases, above, "--table wide=wide.h5:/u", atol=1e-5, u=u, v=u)


def blur(cells, sigma, mode="nearest"):
    return ndimage.gaussian_filter(cells.astype(float), sigma, mode=mode)


def mode_of(cells, axis):
    return np.where(np.isnan(cells).any(axis), np.nan, nanmode(cells, axis))


class Windows(Constructs):
    def check_folds(self, names, windows, u):
        """A NaN must spoil the plain fold in its own windows, and nowhere else."""
        folds = {"mode": mode_of, "nanmode": nanmode}
        cases = {}
        for text, footprint in windows.items():
            for name in [*names, *("nan" + name for name in names)]:
                fold, share = folds.get(name) or getattr(np, name), ""
                if name.endswith("percentile"):
                    fold, share = partial(fold, q=37.5), ", 37.5"
                cases[f"{name}(u[{text}]{share})"] = focal(fold, u, footprint, "nearest")
        self.check(cases, "param radius = 4", atol=1e-4, u=u)

    def test_each_fold_of_small_windows(self):
        lopsided = np.pad(np.ones((3, 2), bool), ((0, 2), (1, 0)))
        windows = {"disk(2)": disk(2), "-2..0,0..1": lopsided}
        self.check_folds(["sum", "mean", "min", "max", "std", "var"], windows, with_holes(noise()))

    @full_only
    def test_each_fold_of_large_windows(self):
        windows = {"box(radius, 9)": box(4, 9), "disk(2 * radius)": disk(8)}
        u = with_holes(noise(shape=(45, 70)))
        u[25:, 45:] = np.nan
        self.check_folds(["sum", "mean", "min", "max", "std", "var"], windows, u)

    def test_each_fold_that_sorts(self):
        windows = {"box(1)": box(1), "disk(radius + 2)": disk(6)}
        u = with_holes(np.round(4 * noise()))
        u[15:, 29:] = np.nan
        self.check_folds(["median", "mode", "percentile"], windows, u)

    @full_only
    def test_windows_wider_than_the_grid_under_each_boundary(self):
        u = noise(shape=(13, 19))
        cases = {}
        for field, mode in MODES.items():
            cases[f"mean({field}[box(30, 45)])"] = focal(np.mean, u, box(30, 45), mode)
            cases[f"std({field}[disk(21)])"] = focal(np.std, u, disk(21), mode)
            blurred = blur(padded(u, 120, 120, mode), 30)[120:-120, 120:-120]
            cases[f"gaussian({field}, 30)"] = blurred
        self.check(cases, boundaries_of(MODES), atol=1e-5, **dict.fromkeys(MODES, u))

    def test_windows_of_expressions_and_the_longest_ranges(self):
        u = noise()
        above = "let square = u * u; def spread(x) = max(x[box(7)]) - min(x[box(7)])"
        lopsided = np.pad(np.ones((71, 81), bool), ((0, 30), (40, 0)))
        at_each = partial(focal, mode="nearest")
        cases = {
            "mean(square[-50..20,-20..60])": at_each(np.mean, u * u, lopsided),
            "spread(2 * u)": at_each(np.ptp, 2 * u, box(7)),
            "mean((col + u)[box(0, 12)])": at_each(np.mean, u, box(0, 12)) + np.arange(SHAPE[1]),
            "mean(u[box(1000)])": ndimage.uniform_filter(u.astype(float), 2001, mode="nearest"),
        }
        self.check(cases, above, atol=2e-5, u=u)

    def test_gaussians_are_scipys(self):
        u, holed = noise(), with_holes(noise())

        def skipping(sigma):
            with np.errstate(invalid="ignore"):
                return blur(np.nan_to_num(holed), sigma) / blur(~np.isnan(holed), sigma)

        cases = {
            "gaussian(u, 0.8)": blur(u, 0.8),
            "gaussian(u * u, sigma)": blur(u * u, 5.5),
            "gaussian(u, 1, 7)": blur(u, (1, 7)),
            "gaussian(mirrored, 250)": blur(u, 250, "mirror"),
            "gaussian(holed, 2.5)": blur(holed, 2.5),
            "nangaussian(holed, 0.8)": skipping(0.8),
            "nangaussian(holed, sigma)": skipping(5.5),
        }
        above = "param sigma = 5.5; boundary mirrored/mirror"
        self.check(cases, above, atol=2e-6, u=u, holed=holed, mirrored=u)

    def test_the_deviation_of_real_heights_keeps_its_digits_in_float32(self):
        if "CHUNKRUN_TEST_DATA" not in os.environ:
            self.skipTest("there is no folder of real data")
        path = Path(os.environ["CHUNKRUN_TEST_DATA"]) / "dem_trinidad.nc"
        text = "boundary constant:nan; near = nanstd(z[box(1)]); far = nanstd(z[box(15)])"
        got = self.run_text(text, ["near", "far"], f"z={path}:/data --precision float32")
        with h5py.File(path) as file:
            z = file["data"][...]
        assert_allclose(got["near"], focal(np.nanstd, z, box(1), "constant:nan"), rtol=0, atol=0.01)
        self.assertFalse(np.isnan(got["far"]).any())
        for row in [*range(0, len(z), 40), len(z) - 1]:
            strip = padded(z[max(row - 15, 0) : row + 16].astype(float), 0, 15, "constant:nan")
            windows = np.lib.stride_tricks.sliding_window_view(strip, 31, axis=1)
            assert_allclose(got["far"][row], np.nanstd(windows, axis=(0, 2)), rtol=0, atol=0.01)


class RandomNumbers(Constructs):
    TEXT = """
        def twice(x) = random() - x
        let draw = random()
        first = draw; beside = draw[0,1]; earlier = first
        second = random(); called = twice(0); again = twice(0); bell = normal()
        repeat 2 { last_turn = turn; turn = random() }
    """
    UNIFORM = ["first", "earlier", "second", "called", "again", "turn", "last_turn"]

    def draw(self, options):
        names = [*self.UNIFORM, "beside", "bell"]
        return self.run_text(self.TEXT, names, f"--size 256x256 --steps 2 {options}")

    def test_draws_have_their_distributions_and_are_independent(self):
        got = self.draw("--seed 1")
        for name in self.UNIFORM:
            self.assertTrue(((got[name] >= 0) & (got[name] < 1)).all(), name)
            self.assertGreater(stats.kstest(got[name].ravel(), "uniform").pvalue, 1e-4, name)
        self.assertGreater(stats.kstest(got["bell"].ravel(), "norm").pvalue, 1e-4)
        self.assertGreater(abs(got["bell"]).max(), 3.5)
        series = [got[name] for name in [*self.UNIFORM, "bell"]]
        series += [np.roll(got["first"], shift, (0, 1)) for shift in ((0, 1), (1, 0), (16, 16))]
        series += [got["first"].T, self.draw("--seed 2")["first"]]
        correlations = np.corrcoef([cells.ravel() for cells in series]) - np.eye(len(series))
        # Five deviations of the correlation of 256 * 256 independent pairs.
        self.assertLess(abs(correlations).max(), 5 / 256)

    @full_only
    def test_a_draw_belongs_to_its_cell_under_any_schedule(self):
        got, tiled = self.draw("--seed 1"), self.draw("--seed 1 --tile 64x96 --devices 0,0")
        assert_array_equal(got["beside"][:, :-1], got["first"][:, 1:])
        for name, cells in got.items():
            assert_array_equal(tiled[name], cells, name)


if __name__ == "__main__":
    main()
