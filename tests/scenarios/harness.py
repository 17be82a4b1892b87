"""Runs the binary that CHUNKRUN_BINARY names, each test in a folder of its own."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ["CHUNKRUN_BINARY"]).resolve()
NEEDS_TOOLS = "CHUNKRUN_TEST_NEEDS_TOOLS" in os.environ
IS_FULL_RUN = "CHUNKRUN_TEST_FULL" in os.environ

try:
    import h5py
    import netCDF4
    import numpy as np
    import xarray as xr
except ImportError as error:
    print(f"{error}. See scripts/install-packages test.")
    sys.exit(1 if NEEDS_TOOLS else 77)

sys.path.append(str(TESTS / "support"))
import references  # noqa: E402

__all__ = [
    "BINARY",
    "IS_FULL_RUN",
    "TESTS",
    "Scenario",
    "full_only",
    "h5py",
    "main",
    "netCDF4",
    "np",
    "references",
    "save_h5",
    "xr",
]
main = unittest.main
full_only = unittest.skipUnless(IS_FULL_RUN, "it needs CHUNKRUN_TEST_FULL")


class Scenario(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="chunkrun-")
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        os.environ["CHUNKRUN_CACHE_DIR"] = ""

    def need(self, program):
        if not shutil.which(program):
            (self.fail if NEEDS_TOOLS else self.skipTest)(f"{program} is not installed")

    def attempt(self, command, shell="", launcher=(), env=None):
        """`shell` comes first in the same process, as for a ulimit."""
        words = [*launcher, "bash", "-c", shell + '\nexec "$@"', "-", BINARY, *shlex.split(command)]
        environment = os.environ | (env or {})
        return subprocess.run(words, capture_output=True, text=True, env=environment, check=False)

    def chunkrun(self, command, status=0, says=(), warns=(), **options):
        """It must give one warning for each of `warns`, which holds that text, and no other."""
        result = self.attempt(command, **options)
        self.assertEqual(result.returncode, status, f"{command}\n{result.stderr}")
        for text in [says] if isinstance(says, str) else says:
            self.assertIn(text, result.stderr)
        expected = [warns] if isinstance(warns, str) else warns
        warnings = result.stderr.split("chunkrun: warning: ")[1:]
        self.assertEqual(len(warnings), len(expected), f"{command}\n{result.stderr}")
        for text, warning in zip(expected, warnings, strict=True):
            self.assertIn(text, warning)
        return result

    def report(self, command, **options):
        return json.loads(self.chunkrun(command + " --json", **options).stdout)

    def check_stats(self, spec, missing, mean, **options):
        stats = self.report(f"stats {spec}", **options)
        self.assertEqual(stats["missing"], missing)
        np.testing.assert_allclose(stats["mean"], mean, rtol=1e-6)

    def result(self, arguments, name="u", **options):
        """Runs quietly, which still shows warnings, and gives the cells of one field."""
        self.chunkrun(f"run {arguments} -o {name}=result.nc:/{name} --force --quiet", **options)
        return references.read("result.nc", name)

    def outputs(self, arguments, names, dtype="f4", **inputs):
        """Runs on these arrays, or on none, and gives the fields and records in `names`."""
        Path("inputs.h5").unlink(missing_ok=True)
        for name, cells in inputs.items():
            save_h5("inputs.h5", np.asarray(cells, dtype), name)
        words = [f"{name}=inputs.h5:/{name}" for name in inputs]
        words += [f"-o {name}=outputs.h5" for name in names]
        self.chunkrun(f"run {' '.join(words)} {arguments} --force --quiet")
        with h5py.File("outputs.h5") as file:
            return {name: file[name][...] for name in names}

    def peak_mebibytes(self, command, **options):
        self.need("time")
        self.chunkrun(command, launcher=["time", "--format=%M", "--output=peak"], **options)
        return int(Path("peak").read_text()) / 1024


def save_h5(file, cells, name="u", attributes=None, **options):
    with h5py.File(file, "a") as opened:
        opened.create_dataset(name, data=cells, **options).attrs.update(attributes or {})
