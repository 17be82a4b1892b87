"""Slices that are run together give what each would give alone."""

from harness import Scenario, h5py, main, np, references, save_h5, xr
from scipy import ndimage

LOPSIDED = "--expr 'u = 0.5 * u[-2,1] + 0.25 * u[1,-1] + (row + 3 * col + rows + step) % 5'"
MODES = {"nearest": "edge", "wrap": "wrap", "mirror": "reflect", "constant": "constant"}


def lopsided(cells, mode, steps):
    rows, cols = cells.shape[-2:]
    row, col = np.indices((rows, cols))
    for step in range(steps):
        padded = np.pad(cells, [(0, 0)] * (cells.ndim - 2) + [(2, 2)] * 2, mode)
        near = 0.5 * padded[..., :rows, 3 : 3 + cols] + 0.25 * padded[..., 3 : 3 + rows, 1:-3]
        cells = near + ((row + 3 * col + rows + step) % 5).astype("f4")
    return cells


class Slices(Scenario):
    def setUp(self):
        super().setUp()
        self.cells = np.random.default_rng(1).random((9, 31, 21, 37), "f4")
        save_h5("a.h5", self.cells)

    def test_each_slice_has_its_own_boundaries_and_places(self):
        for boundary, mode in MODES.items():
            with self.subTest(boundary):
                result = self.result(f"a.h5 {LOPSIDED} --steps 5 --boundary {boundary}")
                np.testing.assert_array_equal(result, lopsided(self.cells, mode, 5))

    def test_slices_share_launches_within_a_budget(self):
        job = f"run a.h5 -o out.h5 {LOPSIDED} --steps 5 --device-memory 600K --devices 0,0"
        report = self.report(job)
        self.assertEqual(report["slices"], 279)
        self.assertLess(sum(device["launches"] for device in report["devices"]), 279 / 2)
        self.assertLessEqual(max(device["peak_bytes"] for device in report["devices"]), 600 << 10)
        result = references.read("out.h5", "u")
        np.testing.assert_array_equal(result, lopsided(self.cells, "edge", 5))

    def test_snapshots_of_each_slice(self):
        result = self.result(f"a.h5 {LOPSIDED} --steps 10 --every 5")
        np.testing.assert_array_equal(result, [lopsided(self.cells, "edge", n) for n in (5, 10)])

    def test_a_series_larger_than_memory_needs_no_scratch(self):
        for options in ("--every 5", "--epoch 2"):
            job = f"a.h5 {LOPSIDED} --steps 5 {options} --host-memory 400K --scratch /proc"
            result = self.result(job).reshape(self.cells.shape)
            np.testing.assert_array_equal(result, lopsided(self.cells, "edge", 5))

    def test_a_plan_counts_each_slice_once(self):
        plan = self.report(f"plan a.h5 {LOPSIDED} --steps 5 --host-memory 1M")
        self.assertAlmostEqual(plan["cells_computed"] / self.cells.size, 5)

    def test_each_slice_stops_at_its_own_step(self):
        save_h5("b.h5", np.arange(1, 7, dtype="f4")[:, None, None] * np.ones((8, 8), "f4"))
        job = "b.h5 --expr 'u = 2 * u' --until 'max(u) > 20' --check-every 1 --steps 9"
        np.testing.assert_array_equal(self.result(job)[:, 3, 3], [32, 32, 24, 32, 40, 24])

    def test_a_series_chunked_along_time_with_one_mask(self):
        heat = (self.cells.reshape(-1, 21, 37) * 200).astype("u1")
        land = (heat[0] > 150).astype("i1")
        axes = {"lat": np.arange(21.0), "lon": np.arange(37.0)}
        data = xr.Dataset({"t": (("time", *axes), heat), "land": (tuple(axes), land)}, axes)
        data.to_netcdf("c.nc", encoding={"t": {"chunksizes": (279, 4, 4), "zlib": True}})
        job = "u=c.nc:/t m=c.nc:/land --expr 'u = m ? nan : max(u[-1..1,-1..1])' --host-memory 1M"
        expected = np.where(land, np.nan, ndimage.maximum_filter(heat, (1, 3, 3), mode="nearest"))
        np.testing.assert_array_equal(self.result(job + " --scratch /var/tmp"), expected)

    def test_a_slice_of_zeros_between_others(self):
        with h5py.File("d.h5", "w") as file:
            file.create_dataset("u", (40, 64, 64), "f4", chunks=(1, 64, 64))[17, 0, 0] = 1
        result = self.result("d.h5 --expr 'u = u[-1,0] + u[1,0]' --steps 40 --boundary constant")
        self.assertEqual(list(np.flatnonzero(result.any((1, 2)))), [17])


if __name__ == "__main__":
    main()
