"""The budgets hold for jobs with very many parts, and a limit that stops a job is named."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import BINARY, Scenario, full_only, h5py, main, np, references, save_h5

SMALL = "--host-memory 32M --device-memory 32M --force --quiet"


class Budgets(Scenario):
    def setUp(self):
        super().setUp()
        save_h5("a.h5", np.random.default_rng(1).random((40, 50), "f4"))

    def check_is_within_budgets(self, job):
        """The first run compiles, and the smallest job measures the process and the driver."""
        smallest = f"run a.h5 -o out.h5 --stencil heat {SMALL}"
        for command in (smallest, f"{job} {SMALL}"):
            self.chunkrun(command)
        baseline = self.peak_mebibytes(smallest)
        self.assertLess(self.peak_mebibytes(f"{job} {SMALL}") - baseline, 64)

    @full_only
    def test_a_virtual_dataset_of_thousands_of_files(self):
        layout = h5py.VirtualLayout((2000, 500), "f4")
        for i in range(2000):
            save_h5(f"{i}.h5", np.full(500, i, "f4"))
            layout[i] = h5py.VirtualSource(f"{i}.h5", "u", (500,))
        with h5py.File("v.h5", "w") as opened:
            opened.create_virtual_dataset("u", layout)
        self.check_is_within_budgets("run v.h5 -o out.h5 --steps 0")
        np.testing.assert_array_equal(references.read("out.h5", "u")[:, 7], np.arange(2000))

    def check_sources(self, series_of, series, steps):
        sources = " ".join(
            f"--source 'u@{i // 50},{i % 50}={series_of(i)}'" for i in range(series.shape[1])
        )
        self.check_is_within_budgets(
            f"run a.h5 -o out.h5 --expr 'u = step == 0 ? 0 : u' --steps {steps} {sources}"
        )
        sums = references.read("out.h5", "u").ravel()[: series.shape[1]]
        np.testing.assert_array_equal(sums, series[:steps].sum(0))

    @full_only
    def test_a_thousand_sources_of_one_series(self):
        series = np.arange(196608.0) % 7
        save_h5("s.h5", series)
        self.check_sources(
            lambda _: "s.h5:/u", np.broadcast_to(series[:, None], (series.size, 1000)), 20
        )

    def test_sources_that_are_larger_than_the_budget_together(self):
        series = np.random.default_rng(1).integers(0, 9, (60000, 200), "i1")
        save_h5("s.h5", series, compression="gzip", chunks=(1000, 200))
        self.check_sources(lambda i: f"s.h5:/u[:,{i}]", series, 6000)

    def test_sources_in_hundreds_of_files(self):
        series = np.random.default_rng(1).integers(0, 9, (4000, 300), "i1")
        for i in range(300):
            save_h5(f"{i}.h5", series[:, i])
        self.check_sources(lambda i: f"{i}.h5", series, 4000)

    @full_only
    def test_hundreds_of_compressed_outputs(self):
        save_h5("b.h5", np.random.default_rng(1).random((300, 300), "f4"))
        outputs = " ".join(f"-o out-{i}.h5" for i in range(300))
        self.check_is_within_budgets(f"run b.h5 --stencil heat --compress gzip:1 {outputs}")
        self.chunkrun("diff out-0.h5 out-299.h5")

    def test_millions_of_receivers(self):
        save_h5("b.h5", np.random.default_rng(1).random((1000, 2000), "f4"))
        self.check_is_within_budgets(
            "run b.h5 --expr 'u = u + 1' --steps 8 --receivers 'r=u[:,:]' -o r=out.h5"
        )
        np.testing.assert_allclose(
            references.read("out.h5", "r")[7], references.read("b.h5", "u").ravel() + 8, 1e-6
        )

    def test_scratch_in_memory_gets_a_warning_if_it_is_used(self):
        save_h5("b.h5", np.ones((1000, 1000), "f4") * np.arange(1000, dtype="f4"))
        job = "b.h5 --stencil heat --steps 4 --epoch 1 --scratch /dev/shm"
        self.result(f"{job} --host-memory 1M --device-memory 1M", warns="is in memory")
        self.result(job)


class Limits(Scenario):
    def setUp(self):
        super().setUp()
        save_h5("a.h5", np.ones((40, 50), "f4"))

    def check_is_named(self, result, limit):
        self.assertIn(result.returncode, (0, 1, 2), result.stderr)
        if result.returncode != 0:
            self.assertRegex(result.stderr, f"chunkrun: error: .*{limit}")
        return result.returncode != 0

    def test_slurms_memory_for_each_gpu_bounds_the_default_budget(self):
        slurm = {"SLURM_MEM_PER_GPU": "512", "SLURM_GPUS_ON_NODE": "2"}
        job = "run a.h5 -o out.h5 --stencil heat --devices cpu"
        self.assertEqual(self.report(job, env=slurm)["devices"][0]["budget_bytes"], (1 << 30) // 4)

    def test_too_little_address_space_is_named(self):
        job = "run a.h5 -o out.h5 --force --stencil heat"
        failures = [
            self.check_is_named(self.attempt(job, shell=f"ulimit -v {size}"), "ulimit -v")
            for size in (150_000, 300_000, 400_000, 500_000, 700_000)
        ]
        self.assertTrue(failures[0])

    def test_too_few_threads_are_named(self):
        # The limit counts all of a user's threads, and does not bind root.
        shutil.copy(BINARY, "chunkrun")
        os.chmod(".", 0o777)
        stranger = {"user": 54321, "group": 54321} if os.geteuid() == 0 else {}
        env = os.environ | {"POCL_CACHE_DIR": str(Path("pocl").absolute())}
        for count in (1, 2, 3, 5, 8, 11, 14):
            script = f"ulimit -u {count}; exec ./chunkrun run a.h5 -o out.h5 --force --stencil heat"
            result = subprocess.run(
                ["bash", "-c", script],
                capture_output=True,
                text=True,
                env=env,
                check=False,
                **stranger,
            )
            self.assertTrue(self.check_is_named(result, "ulimit -u") or count > 5)


if __name__ == "__main__":
    main()
