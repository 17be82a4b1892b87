"""An answer that may mislead comes with a warning, and a slip with its right spelling."""

import os
import subprocess
from pathlib import Path

from harness import BINARY, Scenario, main, np, references, save_h5


class Solvers(Scenario):
    def poisson(self, side, edge, start, rise, options="", **expected):
        """Gives the error as a share of the solution's range, or of its level if it has none."""
        f = np.full((side, side), -rise / (0.07367 * side**2))
        u = np.pad(np.full((side - 2, side - 2), start), 1, constant_values=edge)
        references.write("a.nc", u=u.astype("f4"), f=f.astype("f4"))
        got = self.result(f"u=a.nc:/u f=a.nc:/f --stencil poisson {options}", **expected)
        solution = references.poisson_solution(edge, f)
        return np.abs(got - solution).max() / (np.ptp(solution) or edge)

    def test_poisson_is_within_a_thousandth_unless_it_says_otherwise(self):
        self.assertLess(self.poisson(100, 0, 0, 1), 1e-3)
        self.assertLess(self.poisson(100, 1, 0, 0), 1e-3)
        self.assertLess(self.poisson(100, 288, 288, 1.67, "--precision float64"), 1e-3)
        self.poisson(1000, 288, 288, 1.67, warns="--precision float64")
        self.poisson(300, 1, 0, 0, "--steps 5000", status=3, warns="chunkrun solve poisson")

    def test_a_finished_solve_gives_its_warning_again(self):
        for _ in range(2):
            self.poisson(300, 288, 288, 0.1, "--checkpoint saves --resume", warns="stopped short")

    def test_gap_fill_is_within_a_thousandth_of_the_gaps_own_range(self):
        y, x = np.mgrid[:220, :220]
        z = 500 + 20 * np.sin(x / 30) * np.cos(y / 45) + 0.1 * x
        z[0, 0] = 1e5
        hole = np.hypot(y - 110, x - 110) < 100
        z[hole] = np.nan
        references.write("a.nc", u=z.astype("f4"))
        solution = references.laplace_fill(references.read("a.nc", "u"), np.zeros(z.shape))[hole]
        error = np.abs(self.result("a.nc --stencil gap-fill")[hole] - solution).max()
        self.assertLess(error, 1e-3 * np.ptp(solution))

    def test_progress_shows_how_near_a_stop_test_is_and_no_time_left(self):
        save_h5("a.h5", np.ones((300, 300), "f4"))
        words = ["run", "a.h5", "-o", "out.h5", "--expr", "u = -u", "--steps", "1000000000"]
        with subprocess.Popen(
            [BINARY, *words, "--until", "changed(u) < 5"], stderr=subprocess.PIPE, text=True
        ) as job:
            line = next(line for line in job.stderr if "at step" in line)
            job.terminate()
        self.assertIn("changed(u) is 9e+04, and must be < 5", line)
        self.assertNotRegex(line, "left|%")


class Slips(Scenario):
    def setUp(self):
        super().setUp()
        save_h5("a.h5", np.ones((4, 4), "f4"))

    def test_legal_text_that_is_unlikely_to_be_meant_gets_a_warning(self):
        for text, meant in {
            "u = u - mean(u)": "mean(u[-1..1,-1..1])",
            "let speed = abs(u); u = u * 0.45 / max(speed)": "grid_max",
            "u = u / nansum(u[0,1])": "whole grid",
            "u = 0.2 < u < 1.5": "a < b && b < c",
            "u = u == nan ? 0 : u": "isnan",
        }.items():
            # A plan gives the same warnings as a run, and compiles nothing.
            self.chunkrun(f"plan a.h5 --expr '{text}'", warns=meant)
        self.result("a.h5 --expr 'u = u' --until '0 < max(u) < 2'", warns="do not chain")
        self.result(
            "a.h5 --expr 'param a = 1; u = (0 < u) < max(a) + sum(u[0..0,0..0], mean(u[0..0,0]))'"
        )

    def test_the_spellings_of_other_languages_are_translated(self):
        for text, meant in {
            "u = u > 0 and u < 1": "a && b",
            "u = (u > 0) | (u < 1)": "a || b",
            "u = not u": "!a",
            "u = 1 if u else 0": "condition ? a : b",
            "u = where(u, 1, 0)": "condition ? a : b",
            "u = SQRT(u)": "'sqrt'",
            "u = np.sqrt(u)": "sqrt(u)",
            "u = u * PI": "'pi'",
            "u = ln(u)": "log",
            "u = mean(u[-1:1,0])": "u[-1..1,0]",
            "u = u[1][0]": "u[-1,0]",
            "u = u[i+1,j]": "u[-1,0]",
            "u = u(1,0)": "u[-1,0]",
            "u += 1": "u = u + x",
            "u = u \u2212 1": "a plain '-'",
        }.items():
            self.chunkrun(f"run u=a.h5 -o out.h5 --expr '{text}'", 2, meant)

    def test_a_stray_word_is_named_with_its_right_spelling(self):
        for words, meant in {
            "--device-memory 2 GB": "2GB",
            "\u2014steps 5": "--steps",
            "\u2013o b.h5": "Write -o",
            "--set alpha = 0.1": "--set alpha",
            "--checkpoint=~/ck": "$HOME/ck",
            "-o u=~/b.h5": "$HOME/b.h5",
            "b.h5": "'a.h5' and 'b.h5'",
        }.items():
            self.chunkrun(f"run a.h5 -o out.h5 --stencil heat {words}", 2, meant)
        self.chunkrun("stats a.h5 --host-memory 64 MiB", 2, "64MiB")
        self.assertEqual(os.listdir(), ["a.h5"])

    def test_gaussian_gives_no_advice_that_changes_the_answer(self):
        refusal = self.chunkrun(
            "run a.h5 -o out.h5 --stencil gaussian --set sigma=300", 2, "at most 250"
        )
        self.assertNotIn("steps", refusal.stderr + self.chunkrun("stencils gaussian").stdout)

    def test_empty_files_in_the_drivers_cache_are_survived_or_named(self):
        job = "run a.h5 -o out.h5 --force --stencil heat --devices cpu"
        env = {"POCL_CACHE_DIR": os.path.abspath("pocl")}
        self.chunkrun(job, env=env)
        files = [file for file in Path("pocl").rglob("*") if file.is_file()]
        self.assertTrue(files)
        for file in files:
            file.write_bytes(b"")
        result = self.attempt(job, env=env)
        if result.returncode != 0:
            self.assertEqual(result.returncode, 1)
            self.assertIn(f"Delete the folder '{env['POCL_CACHE_DIR']}'", result.stderr)


if __name__ == "__main__":
    main()
