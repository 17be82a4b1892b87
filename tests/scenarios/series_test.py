"""plot, stats, info and diff on datasets of one axis."""

import os

from harness import Scenario, h5py, main, np, save_h5, xr
from rasters import opened


def save_series(file, values, places):
    xr.Dataset({"mass": ("step", values)}, {"step": places}).to_netcdf(file)


class Series(Scenario):
    def chart(self, spec, **options):
        """For each column of the chart's area, the values that its blue pixels stand for."""
        facts = self.report(f"plot {spec} -o chart.png --force", **options)
        area, (low, high) = facts["area"], facts["range"]
        red, _, blue = opened("chart.png").read().astype(int)
        is_inked = (blue - red > 60)[area["top"] :, area["left"] :]
        levels = high - (np.arange(area["height"]) + 0.5) / area["height"] * (high - low)
        return [levels[is_inked[: area["height"], x]] for x in range(area["width"])]

    def test_a_line_is_straight_in_its_coordinate(self):
        places = np.array([0.0, 1, 2, 3, 100])
        for order in (1, -1):
            save_series("a.nc", places[::order], places[::order])
            inked = [levels.mean() for levels in self.chart("a.nc") if levels.size]
            np.testing.assert_allclose(inked, np.linspace(0, 100, len(inked)), atol=0.5)

    def test_a_coordinate_that_is_out_of_order_gives_way_to_indices(self):
        save_series("a.nc", [0.0, 1, 2], [5, 1, 9])
        inked = [levels.mean() for levels in self.chart("a.nc", warns="indices") if levels.size]
        np.testing.assert_allclose(inked, np.linspace(0, 2, len(inked)), atol=0.01)

    def test_a_long_series_shows_its_extremes_and_its_gaps(self):
        values = np.zeros(2_000_000, "f4")
        values[[123_457, 1_700_001]] = 7, -3
        values[500_000:1_000_000] = np.nan
        values[750_000] = 2
        save_h5("a.h5", values, chunks=(50_000,), compression="gzip")
        columns = self.chart("a.h5")
        everything = np.concatenate(columns)
        np.testing.assert_allclose([everything.min(), everything.max()], [-3, 7], atol=0.05)
        inked = np.flatnonzero([levels.size for levels in columns])
        shares = (inked - inked[0]) / (inked[-1] - inked[0])
        in_gap = inked[(shares > 0.255) & (shares < 0.495)]
        self.assertIn(len(in_gap), range(2, 8))
        np.testing.assert_allclose(np.concatenate([columns[x] for x in in_gap]), 2, atol=0.1)

    def test_memory_does_not_grow_with_the_length(self):
        with h5py.File("a.h5", "w") as file:
            vast = file.create_dataset("u", (2**33,), "f8", chunks=(2**16,))
            vast[: 2**22] = np.arange(2**22)
        self.assertLess(self.peak_mebibytes("plot a.h5 -o a.png --host-memory 64MiB"), 128)

    def test_degenerate_series_are_drawn(self):
        for values in (
            [5.0],
            [0.0, 0.0],
            [1e308, -1e308],
            [1, 1 + 2e-16],
            [5e-324, 0],
            [1, np.inf],
        ):
            save_series("a.nc", values, np.arange(len(values)))
            self.assertGreater(np.concatenate(self.chart("a.nc")).size, 0, values)
        save_series("a.nc", [np.nan], [1])
        self.assertEqual(np.concatenate(self.chart("a.nc", warns="no finite value")).size, 0)

    def test_options_for_colours_are_refused(self):
        save_series("a.nc", [1.0, 2], [1, 2])
        self.chunkrun("plot a.nc -o a.png --colormap gray", 2, "no colormap")
        self.chunkrun("plot a.nc -o a.png --range 2%,98%", 2, "percentiles")
        self.assertEqual(os.listdir(), ["a.nc"])
        self.assertEqual(self.report("plot a.nc -o a.png --range 0,1.5")["range"], [0, 1.5])

    def test_stats_info_and_diff(self):
        values = np.array([3, np.nan, -1, 8.5])
        save_series("a.nc", values, [10, 20, 30, 40])
        self.check_stats("a.nc", 1, np.nanmean(values))
        self.check_stats("a.nc:/mass[::-2]", 1, 8.5)
        listed = self.report("info a.nc")
        self.assertEqual(listed["grids"], [])
        self.assertEqual([(s["dataset"], s["shape"]) for s in listed["series"]], [("/mass", [4])])

        save_h5("b.h5", np.stack([values, values + [0, 0, 0.5, 0]], axis=1))
        self.chunkrun("diff a.nc b.h5:/u[:,0]")
        self.assertEqual(self.report("diff a.nc b.h5:/u[:,1]", status=1)["largest"]["index"], [2])
        self.assertEqual(self.report("diff a.nc b.h5", status=1)["shapes"], [[4], [4, 2]])
        self.chunkrun("stats a.nc:/mass[0]", 2, "one number")
        self.chunkrun("run a.nc:/mass -o out.h5 --steps 0", 2, "a grid has two")


if __name__ == "__main__":
    main()
