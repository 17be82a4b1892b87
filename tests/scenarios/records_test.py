"""Jobs with records, tables, seeds, coordinates, or a size in place of inputs."""

import json
import os
import subprocess
import time
from pathlib import Path

from harness import BINARY, Scenario, h5py, main, np, references, save_h5, xr
from rasters import opened, save_raster

# Most tests share it, since each other text takes seconds to compile. Its arithmetic is exact.
TEXT = """
table gain
init u = row + 2 * col
u = max(u[0,1], u[1,0]) % 61 + gain[step % 3]
record mass = grid_sum(u)
record unused = grid_min(u)
"""
GAIN = np.array([1.0, 5, 2])
JOB = (
    "--stencil s.stencil --table gain=gain.h5 --kernel general --record 'top=grid_max(u) + step/3'"
)
SIZED = f"run --size 12x20 {JOB}"
START = np.add.outer(np.arange(12.0), 2 * np.arange(20))


def history(start, steps):
    """The grid after each step."""
    grids = [start]
    for step in range(steps):
        padded = np.pad(grids[-1], (0, 1), "edge")
        grids.append(np.maximum(padded[:-1, 1:], padded[1:, :-1]) % 61 + GAIN[step % 3])
    return np.array(grids[1:])


def masses(start, steps, every=1):
    return history(start, steps).sum(axis=(1, 2))[every - 1 :: every]


class Records(Scenario):
    def setUp(self):
        super().setUp()
        Path("s.stencil").write_text(TEXT)
        save_h5("gain.h5", GAIN)

    def check_series(self, file, expected, every):
        with xr.open_dataset(file) as saved:
            self.assertEqual(saved.mass.dtype, "f8")
            np.testing.assert_array_equal(saved.mass, expected)
            steps = saved.mass[saved.mass.dims[-1]]
            np.testing.assert_array_equal(steps, every * np.arange(1, expected.shape[-1] + 1))

    def test_a_series_has_its_own_steps_and_type(self):
        report = self.report(
            f"{SIZED} --steps 20 --record-every 3 --every 10 --dtype int16 --preview u.png "
            "-o mass=m.nc -o u=u.tif"
        )
        self.check_series("m.nc", masses(START, 20, 3), 3)
        np.testing.assert_array_equal(opened("u.tif").read(), history(START, 20)[9::10])
        self.assertEqual(list(report["records"]), ["mass", "top"])
        self.assertEqual(report["records"]["mass"]["value"], masses(START, 18)[-1])
        self.assertEqual(report["records"]["top"]["step"], 18)

    def test_a_record_may_be_all_that_is_wanted(self):
        for form in ("zarr", "zarr2"):
            self.chunkrun(f"{SIZED} --steps 9 -o mass={form} --format {form} --compress zstd")
            save_h5(f"{form}.h5", masses(START, 9))
            self.chunkrun(f"diff {form} {form}.h5")
        top = {"value": history(START, 9)[-1].max() + 3, "step": 9, "slice": 0}
        self.assertEqual(self.report(f"{SIZED} --steps 9")["records"], {"top": top})

    def test_each_slice_has_a_series_which_ends_when_it_stops(self):
        starts = np.array([START * 0 + 50, START * 0 + 2], "f4")
        xr.DataArray(starts, {"day": [4, 7]}, ("day", "y", "x"), "u").to_netcdf("in.nc")
        job = f"run in.nc {JOB} --until 'max(u) > 55' --check-every 4 -o mass=m.nc --force"
        self.chunkrun(f"{job} --record-every 2")
        expected = np.array([masses(starts[0], 20, 2), masses(starts[1], 20, 2)])
        expected[0, 2:] = np.nan
        self.check_series("m.nc", expected, 2)
        with xr.open_dataset("m.nc") as saved:
            self.assertEqual(saved.mass.dims, ("day", "step"))
            self.assertEqual(list(saved.day), [4, 7])
        self.chunkrun(f"{job} --record-every 100")
        self.check_series("m.nc", np.empty((2, 0)), 100)

    def test_a_resumed_job_has_the_whole_series(self):
        job = f"{SIZED} -o mass=m.nc -o u=m.nc --checkpoint saves --resume --checkpoint-every 4"
        for steps in (5, 6, 17, 17):
            report = self.report(f"{job} --record-every 3 --steps {steps}")
            self.check_series("m.nc", masses(START, steps, 3), 3)
            self.assertEqual(report["records"]["mass"]["value"], masses(START, steps, 3)[-1])
        self.assertTrue(report["checkpoints"]["was_finished"])
        np.testing.assert_array_equal(references.read("m.nc", "u"), history(START, 17)[-1])

        job += " --steps 30"
        self.chunkrun(job, 2, "a different --record-every (3 there, 1 here)")
        job += " --record-every 3"
        self.chunkrun(job.replace("step/3", "step/4"), 2, "a different record top")
        self.chunkrun(f"{job} -o unused=m.nc", 2, "a different record unused")
        self.chunkrun(job.replace("12x20", "20x12"), 2, "a different size")
        self.chunkrun(job.replace("gain.h5", "gain.h5:/u[::-1]"), 2, "a different table gain")
        with h5py.File("saves/part-0.h5", "a") as part:
            part["series/mass"][0] += 1
        self.chunkrun(job, 2, "fails its checksum")

    def test_status_shows_every_record(self):
        name = f"records-{os.getpid()}"
        command = f"exec {BINARY} {SIZED} --steps 1000000000 --share {name} --quiet"
        with subprocess.Popen(command, shell=True, stderr=subprocess.DEVNULL) as job:
            try:
                deadline, records = time.monotonic() + 600, {}
                while not records.get("mass"):
                    self.assertLess(time.monotonic(), deadline)
                    self.assertIsNone(job.poll())
                    time.sleep(0.02)
                    status = self.attempt(f"status {name} --json")
                    records = json.loads(status.stdout)["records"] if status.stdout else {}
                self.assertIn("record: unused = ", self.chunkrun(f"status {name}").stdout)
            finally:
                job.terminate()
        self.assertEqual(list(records), ["mass", "unused", "top"])
        self.assertEqual(records["mass"]["value"], masses(START, records["mass"]["step"])[-1])

    def test_mistakes_are_refused_before_the_first_step(self):
        save_h5("cube.h5", np.ones((2, 2, 2)))
        save_h5("vast.h5", np.ones(65537))
        before = sorted(os.listdir())
        for command, says in (
            (f"{SIZED} -o mass=m.tif", "'/mass' is a series"),
            (f"{SIZED} -o mas=m.nc", "Did you mean 'mass'"),
            (f"{SIZED} --record-every 2", "keep nothing"),
            (f"{SIZED} --record-every 0", "--record-every"),
            (f"{SIZED} --steps 0", "at least 1 step"),
            (f"{SIZED} --receivers mass=u[0,0] -o mass=m.nc", "is taken"),
            (f"{SIZED} -o u=gain.h5 --force", "is also an input"),
            (f"{SIZED} --table gain=gain.h5", "twice"),
            (f"{SIZED} --table gian=gain.h5", "gian"),
            (SIZED.replace("gain=gain.h5", "gain.h5"), "name of its table"),
            (SIZED.replace("gain.h5", "cube.h5"), "one or two axes"),
            (SIZED.replace("gain.h5", "vast.h5"), "65536 values"),
            (SIZED.replace("--table gain=gain.h5", ""), "gain"),
            (f"{SIZED} cube.h5", "Leave out --size"),
            ("run --size 4 -o a.h5 --steps 0", "Give --stencil"),
            ("run --size 4 -o a.h5 --expr 'u = u + f'", "unknown field 'f'"),
            ("run -o a.h5 --stencil heat", "--size"),
            (
                "generate --size 4 -o gain.h5 --force --table t=gain.h5 --expr 'table t; u=t[0]'",
                "is also an input",
            ),
        ):
            self.chunkrun(command, 2, says)
        self.assertEqual(sorted(os.listdir()), before)

    def test_stencils_lists_records_and_tables(self):
        (listed,) = self.report("stencils s.stencil")["stencils"]
        self.assertEqual(listed["records"], ["mass", "unused"])
        self.assertEqual(listed["tables"], [{"name": "gain", "shape": None}])

    def test_plan_says_what_totals_cost(self):
        plan = "plan --size 2000 --expr 'u = u[0,1] - grid_mean(u)' --steps 9"
        self.assertEqual(self.report(plan)["tally_sweeps"], 0)
        self.assertIn("cost 1 sweep in each", self.chunkrun(f"{plan} --device-memory 4M").stdout)


class Seeds(Scenario):
    def test_numbers_follow_the_seed_and_the_slice_and_not_the_batch(self):
        save_h5("in.h5", np.zeros((3, 8, 16), "f4"), "z")
        job = "z=in.h5 --expr 'init u = random(); u = u + z + random()' --kernel general"
        batched = self.result(f"{job} --seed 7")
        self.assertEqual(len(np.unique(batched)), batched.size)
        np.testing.assert_array_equal(self.result(f"{job} --seed 7 --checkpoint saves"), batched)
        self.assertFalse((self.result(job) == batched).any())
        self.chunkrun(f"run {job} -o a.nc --checkpoint saves --resume", 2, "a different seed")


class Coordinates(Scenario):
    JOB = "--expr 'a = coord_x(); b = coord_y() + 0 * u' --precision float64 --kernel general"

    def check(self, spec, x, y, options="", **expected):
        self.chunkrun(f"run u={spec} {self.JOB} -o a=o.nc -o b=o.nc --force {options}", **expected)
        for name, values in (("a", x), ("b", y)):
            found = references.read("o.nc", name)
            np.testing.assert_allclose(found, np.broadcast_to(values, found.shape), rtol=1e-15)

    def test_those_of_one_axis(self):
        lon, lat = np.array([10, 20, 35, 70.5]), np.array([-5, 0, 9.25])
        grid = xr.DataArray(np.zeros((2, 3, 4)), {"lat": lat, "lon": lon}, ("t", "lat", "lon"), "u")
        grid.to_netcdf("yx.nc")
        grid.transpose("t", "lon", "lat").to_netcdf("xy.nc")
        self.check("yx.nc:/u[1,::-1,1:]", lon[1:], lat[::-1, None])
        self.check("xy.nc:/u[0]", lon[:, None], lat)
        for steps in (1, 2):
            shared = f"--steps {steps} --checkpoint saves --resume --share coords-{os.getpid()}"
            self.check("yx.nc:/u", lon, lat[:, None], shared)

    def test_those_of_two_axes(self):
        lon, lat = np.random.default_rng(1).uniform(-80, 80, (2, 3, 4))
        places = {"lon": (("j", "i"), lon), "lat": (("j", "i"), lat)}
        xr.DataArray(np.zeros((3, 4)), places, ("j", "i"), "u").to_netcdf("a.nc")
        self.check("a.nc:/u[1:,::-2]", lon[1:, ::-2], lat[1:, ::-2])

    def test_those_of_a_raster(self):
        rows, cols = np.mgrid[:3, :4] + 0.5
        for turn in (0, 4):
            save_raster("a.tif", np.zeros((3, 4)), (5e5, 30, turn, 41e5, turn, -30))
            x, y = 5e5 + 30 * cols + turn * rows, 41e5 + turn * cols - 30 * rows
            self.check("a.tif[1:,::2]", x[1:, ::2], y[1:, ::2])

    def test_indices_stand_in_with_a_warning(self):
        save_h5("a.h5", np.zeros((3, 4)))
        self.check("a.h5", np.arange(4), np.arange(3)[:, None], warns=("coord_x()", "coord_y()"))


if __name__ == "__main__":
    main()
