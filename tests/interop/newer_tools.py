"""Importing this first runs the test again in build/python, which scripts/install-python makes."""

import os
import sys
import tarfile
import warnings
from pathlib import Path

ENVIRONMENT = Path(__file__).resolve().parents[2] / "build/python"
if Path(sys.prefix) != ENVIRONMENT:
    if not (ENVIRONMENT / "requirements.txt").exists():
        print("zarr-python 3 is not installed. See scripts/install-python.")
        sys.exit(1 if "CHUNKRUN_TEST_NEEDS_TOOLS" in os.environ else 77)
    python = ENVIRONMENT / "bin/python"
    os.execv(python, [python, "-B", *sys.argv])

sys.path.append(str(Path(__file__).resolve().parents[1] / "scenarios"))
import tensorstore  # noqa: E402
import zarr  # noqa: E402
from harness import Scenario, h5py, main, netCDF4, np, save_h5, xr  # noqa: E402

__all__ = ["ZarrScenario", "h5py", "main", "netCDF4", "np", "save_h5", "xr", "zarr"]


class ZarrScenario(Scenario):
    def setUp(self):
        super().setUp()
        # zarr-python warns of all that its specification has yet to fix.
        warnings.simplefilter("ignore")

    def unpack(self, name):
        if "CHUNKRUN_TEST_DATA" not in os.environ:
            self.skipTest("CHUNKRUN_TEST_DATA is not set")
        with tarfile.open(Path(os.environ["CHUNKRUN_TEST_DATA"], "zarr", f"{name}.tar.gz")) as tar:
            tar.extractall()
        return f"{name}.zarr"

    def tensorstore(self, path, **spec):
        driver = "zarr" if Path(path, ".zarray").exists() else "zarr3"
        place = {"driver": "file", "path": str(Path(path).resolve())}
        return tensorstore.open({"driver": driver, "kvstore": place, **spec}).result()
