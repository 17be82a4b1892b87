"""What users made with the first release still opens, and gives the same bits."""

import os
import shutil
from pathlib import Path

from harness import TESTS, Scenario, h5py, main, np, references

RELEASED = TESTS / "released"

# Every start comes from a file, since the bits of sin() depend on the device.
SCHEMES = {
    "cahn_hilliard": ("c=small.nc", "c"),
    "lbm_cavity": ("f0=small.nc", "ux"),
    "maxwell_tm": ("ez=small.nc", "ez"),
    "navier_stokes": ("u=small.nc v=small.nc p=small.nc", "u"),
    "rk4_advection": ("u=small.nc", "u"),
    "shallow_water": ("hu=small.nc", "h"),
}

# The arguments of each checkpoint in built-ins/, which is at step 10.
BUILT_INS = {
    "gap-fill": ("holes.nc", "u"),
    "gaussian": ("small.nc", "u"),
    "poisson": ("small.nc", "u"),
    "terrain": ("small.nc", "slope"),
}


class Released(Scenario):
    def setUp(self):
        super().setUp()
        shutil.copytree(RELEASED / "files", ".", copy_function=shutil.copyfile, dirs_exist_ok=True)

    def test_outputs_keep_their_values(self):
        self.check_stats("start.nc", 0, 98.80450871710975)
        self.check_stats("zstd.h5", 0, 98.80450871710975)
        self.check_stats("packed.nc", 5, 98.75806977502445)
        extreme = self.report("stats extreme.nc")
        self.assertEqual(extreme["missing"], 0)

    def test_a_checkpoint_resumes(self):
        job = "run start.nc --stencil heat --every 100"
        job += " --source 'u@10,10=sin(step)' --receivers 'r=u[5,10:20]'"
        report = self.report(
            f"{job} --steps 600 --checkpoint checkpoint --resume -o u=out.h5 -o r=out.h5"
        )
        self.assertEqual(report["checkpoints"]["resumed_at"], 250)
        with h5py.File("out.h5") as result, h5py.File("whole.h5") as whole:
            for name in ("u", "r"):
                np.testing.assert_array_equal(result[name], whole[name])

    def test_a_job_knows_the_output_that_it_wrote_by_its_date(self):
        job = "run small.nc --stencil gaussian --checkpoint built-ins/gaussian --resume"
        job += " -o out.h5 --steps 20"
        folder = Path("built-ins/gaussian")
        (folder / "outputs").write_text(f"{Path('out.h5').resolve()}\n")
        shutil.copy("small.nc", "out.h5")
        for file, time in ((folder / "outputs", 10), (folder / "finished", 30), ("out.h5", 40)):
            os.utime(file, (time, time))
        self.assertIn("already exists", self.attempt(job).stderr)
        os.utime("out.h5", (20, 20))
        self.chunkrun(job, warns="earlier")

    def test_users_stencils_keep_their_bits(self):
        for name, (inputs, field) in SCHEMES.items():
            with self.subTest(name):
                cells = self.result(
                    f"{inputs} --stencil {RELEASED}/stencils/{name}.stencil --steps 60", field
                )
                np.testing.assert_array_equal(cells, references.read("results.h5", name))

    def test_a_checkpoint_of_a_built_in_that_has_changed_resumes_with_its_own_text(self):
        for name, (inputs, field) in BUILT_INS.items():
            with self.subTest(name):
                job = f"run {inputs} --stencil {name} --steps 20"
                job += f" --checkpoint built-ins/{name} --resume"
                result = self.attempt(f"{job} -o {field}={name}.h5:/u")
                self.assertIn(result.returncode, (0, 3), result.stderr)
                self.assertRegex(result.stderr, "(?s)earlier.*of step 10")
                expected = references.read("results.h5", name)
                # Only atan() may differ between devices.
                np.testing.assert_allclose(
                    references.read(f"{name}.h5", "u"), expected, 1e-6 * (name == "terrain")
                )


if __name__ == "__main__":
    main()
