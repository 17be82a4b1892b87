"""chunkrun in one process with packages that bring their own HDF5, GDAL, LLVM or OpenMP.

Each case is a new process, which runs this file with the name of a function below. The functions
import those packages themselves, so that a case chooses the order.
"""

import itertools
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

CELLS = np.arange(48 * 64, dtype="float32").reshape(48, 64)


def doubled(source, **options):
    import chunkrun

    return chunkrun.run("u = 2 * u", {"u": source}, **options)


def use_chunkrun():
    doubled(CELLS, out="own.h5")
    np.testing.assert_array_equal(doubled("own.h5")["u"], 4 * CELLS)


def use_h5py():
    import h5py

    with h5py.File("in.h5", "w") as file:
        file.create_dataset("u", data=CELLS, compression="gzip")
    yield
    doubled("in.h5", out="out.h5")
    with h5py.File("out.h5") as file:
        np.testing.assert_array_equal(file["u"], 2 * CELLS)


def use_netCDF4():
    import netCDF4

    # Importing it puts filters that are linked with its own HDF5 on every HDF5's path.
    kinds = {
        "classic": ("NETCDF3_CLASSIC", None),
        "zlib": ("NETCDF4", "zlib"),
        "zstd": ("NETCDF4", "zstd"),
        "bzip2": ("NETCDF4", "bzip2"),
    }
    for name, (format, compression) in kinds.items():
        with netCDF4.Dataset(f"{name}.nc", "w", format=format) as file:
            axes = [
                file.createDimension(axis, side)
                for axis, side in zip("yx", CELLS.shape, strict=True)
            ]
            file.createVariable("u", "f4", axes, compression=compression)[:] = CELLS
    yield
    for name, compress in zip(kinds, ["none", "gzip", "zstd", "zstd"], strict=True):
        doubled(f"{name}.nc", out=f"from_{name}.nc", compress=compress)
        with netCDF4.Dataset(f"from_{name}.nc") as file:
            np.testing.assert_array_equal(file["u"][:], 2 * CELLS)


def use_rasterio():
    import rasterio

    place = {"crs": "EPSG:2263", "transform": rasterio.Affine(10, 0, 1e6, 0, -10, 2e5)}
    with rasterio.open("in.tif", "w", "GTiff", 64, 48, 1, dtype="float32", **place) as file:
        file.write(CELLS, 1)
    yield
    for name in ("out.tif", "placed.nc"):
        doubled("in.tif", out=name)
        with rasterio.open(name) as file:
            np.testing.assert_array_equal(file.read(1), 2 * CELLS)
            assert (file.crs.to_epsg(), file.transform) == (2263, place["transform"])


def use_torch():
    import torch

    ones = torch.ones(512, 512)
    assert (ones @ ones).mean() == 512
    yield
    np.testing.assert_array_equal(doubled(torch.from_numpy(CELLS))["u"], 2 * CELLS)


def use_numba():
    import numba

    twice = numba.njit(parallel=True)(lambda cells: 2 * cells)(CELLS)
    yield
    np.testing.assert_array_equal(doubled(CELLS)["u"], twice)


def use_in_order(*packages):
    """Uses each alone, up to its `yield`, and then each with chunkrun."""
    uses = []
    for package in packages:
        if use := globals()[f"use_{package}"]():
            next(use)
            uses.append(use)
    for use in uses:
        next(use, None)


def share_a_file_with_h5py():
    import chunkrun
    import h5py

    with h5py.File("in.h5", "w") as file:
        file["u"] = CELLS
        file.flush()
        with pytest.raises(chunkrun.Error, match="open for writing"):
            doubled("in.h5")
        np.testing.assert_array_equal(doubled(file["u"])["u"], 2 * CELLS)
    with h5py.File("in.h5") as file:
        np.testing.assert_array_equal(doubled("in.h5")["u"], 2 * CELLS)
        chunkrun.update("in.h5", 3 * CELLS)
        np.testing.assert_array_equal(file["u"], CELLS)
    # chunkrun has left no lock behind.
    with h5py.File("in.h5", "r+") as file:
        np.testing.assert_array_equal(file["u"], 3 * CELLS)


def orders():
    others = ["h5py", "netCDF4", "rasterio", *filter(find_spec, ["torch", "numba"])]
    if os.environ.get("CHUNKRUN_TEST_FULL") != "1":
        return [("chunkrun", *others), (*reversed(others), "chunkrun")]
    # The two large ones go first or last together.
    large = others[3:]
    return [
        (*large, *order) if index % 2 else (*order, *large)
        for index, order in enumerate(itertools.permutations(["chunkrun", *others[:3]]))
    ]


def call_in_new_process(function, *arguments):
    done = subprocess.run(
        [sys.executable, "-B", __file__, function.__name__, *arguments],
        env=os.environ | {"PYTHONPATH": str(Path(find_spec("chunkrun").origin).parents[1])},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("order", orders(), ids="-".join)
def test_packages_work_together_in_any_order(order):
    call_in_new_process(use_in_order, *order)


def test_a_file_that_h5py_has_open_is_shared_or_refused():
    call_in_new_process(share_a_file_with_h5py)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
