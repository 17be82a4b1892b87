"""The installed wheel with its extra `cpu`, as scripts/check-wheel sets it up."""

import ctypes.util
import hashlib
import importlib.metadata
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import chunkrun
import numpy as np
import pytest
import rasterio
from scipy.io import netcdf_file

SITE = Path(chunkrun.__file__).parents[1]
COMMAND = [Path(sys.executable).with_name("chunkrun")]
MODULE = [sys.executable, "-m", "chunkrun"]
# Of 200 steps of heat on dem_trinidad.nc, by NumPy.
DIGEST = "66582fa0461e36cf24b93932aa79055f39f493225613516dd53bd4f8f7fc1e6f"
SYSTEM_LOADER = ctypes.util.find_library("OpenCL")
HAS_SYSTEM_DRIVER = Path("/etc/OpenCL/vendors/pocl.icd").exists()


@pytest.fixture(autouse=True)
def without_system_drivers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)


def output_of(*words, status=0, **variables):
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def python(code, **options):
    return output_of(sys.executable, "-c", code, **options)


def installed_alone():
    """Variables for a Python whose chunkrun has no other package beside it."""
    for folder in ("chunkrun", "chunkrun.libs"):
        shutil.copytree(SITE / folder, Path("site", folder))
    return {"PYTHONPATH": os.path.abspath("site")}


def test_it_holds_the_package_and_its_licences_and_nothing_to_build_with():
    names = {file.name for file in importlib.metadata.files("chunkrun")}
    assert {"py.typed", "_native.pyi", "LICENSE", "libhdf5-103-1", "nanobind"} <= names
    assert not [name for name in names if name.endswith((".a", ".h", ".hpp", ".mod", "mpi.so"))]
    version = importlib.metadata.version("chunkrun")
    assert chunkrun.__version__ == version
    assert output_of(*COMMAND, "--version") == f"chunkrun {version}\n"


def test_python_and_the_command_give_the_digest():
    if "CHUNKRUN_TEST_DATA" not in os.environ:
        pytest.skip("CHUNKRUN_TEST_DATA is not set")
    dem = os.environ["CHUNKRUN_TEST_DATA"] + "/dem_trinidad.nc:/data"
    output_of(*COMMAND, "run", dem, "-o", "out.h5", "--stencil", "heat", "--steps", "200")
    for result in (chunkrun.run("heat", dem, steps=200), chunkrun.run(None, {"u": "out.h5"})):
        assert hashlib.sha256(result["u"].tobytes()).hexdigest() == DIGEST


def test_the_systems_cpu_driver_is_not_hidden(monkeypatch):
    if not HAS_SYSTEM_DRIVER:
        pytest.skip("the system has no PoCL")
    packaged = output_of(*COMMAND, "devices")
    monkeypatch.delenv("OCL_ICD_VENDORS")
    assert "driver 3.0" in packaged
    assert output_of(*COMMAND, "devices").count("(CPU") == 1
    assert output_of(*COMMAND, "devices") != packaged


@pytest.mark.parametrize("mode", [None, "RTLD_LOCAL", "RTLD_GLOBAL"])
def test_a_driver_is_found_by_the_name_of_nvidias_whatever_loader_is_there(mode):
    if not HAS_SYSTEM_DRIVER or not SYSTEM_LOADER:
        pytest.skip("the system has no PoCL to stand in")
    # It is loaded under its own name first, by which it finds its other files.
    Path("libnvidia-opencl.so.1").symlink_to(
        python(
            "import ctypes; ctypes.CDLL('libpocl.so.2')\n"
            "print(next(m.split()[-1] for m in open('/proc/self/maps') if 'libpocl' in m), end='')"
        )
    )
    loader = f"ctypes.CDLL({SYSTEM_LOADER!r}, ctypes.{mode})" if mode else ""
    printed = python(
        f"import ctypes; ctypes.CDLL('libpocl.so.2'); {loader}\n"
        "import chunkrun, numpy\n"
        "print(chunkrun.run('u = u + 1', numpy.ones((2, 2), 'f4'))['u'].sum())",
        LD_LIBRARY_PATH=os.getcwd(),
        **installed_alone(),
    )
    assert printed == "8.0\n"


def test_with_no_device_the_error_says_what_to_install():
    demo = [*COMMAND, "demo", "--size", "64"]
    assert "binutils" in output_of(*demo, status=2, PATH="/nowhere")
    alone = installed_alone()
    for error in (
        output_of(*demo, status=2, **alone),
        python("import chunkrun; chunkrun.run('heat', size=(4, 4))", status=1, **alone),
    ):
        assert error.count("pip install 'chunkrun[cpu]'") == 1


def test_netcdf3_is_read_with_the_units_of_its_coordinate_system():
    with netcdf_file("dem.nc", "w") as file:
        for axis in "yx":
            file.createDimension(axis, 8)
            file.createVariable(axis, "d", [axis])[:] = 10 * np.arange(8)
        heights = file.createVariable("z", "f", ["y", "x"])
        # This system is in US survey feet, so the ground rises as far as it runs.
        heights.crs, heights.units = "EPSG:2263", "m"
        heights[:] = 10 * np.arange(8) * 1200 / 3937
    np.testing.assert_allclose(chunkrun.run("terrain", "dem.nc:/z")["slope"][1:-1, 1:-1], 45, 1e-5)
    maps = Path("/proc/self/maps").read_text()
    assert "libchunkrun-netcdf" in maps and "libchunkrun-proj" in maps


def test_rasters_use_rasterios_gdal_if_the_system_has_none():
    for name in ("libgdal.so", *(f"libgdal.so.{version}" for version in range(28, 51))):
        Path(name).write_text("not a library")
    hidden = {"LD_LIBRARY_PATH": os.getcwd()}
    cells = np.arange(12, dtype="float32").reshape(3, 4)
    place = {"crs": "EPSG:2263", "transform": rasterio.Affine(10, 0, 1e6, 0, -10, 2e5)}
    with rasterio.open("in.tif", "w", "GTiff", 4, 3, 1, dtype="float32", **place) as file:
        file.write(cells, 1)
    for variables in (hidden, {}):
        arguments = ["run", "in.tif", "-o", "out.tif", "--expr", "u = u + 1", "--force"]
        output_of(*COMMAND, *arguments, **variables)
        with rasterio.open("out.tif") as file:
            assert (file.read(1) == cells + 1).all() and file.crs.to_epsg() == 2263
    error = output_of(*COMMAND, "info", "in.tif", status=2, **hidden, **installed_alone())
    assert "pip install rasterio" in error


@pytest.mark.parametrize("command", [COMMAND, MODULE], ids=["script", "module"])
def test_signals_and_statuses_are_the_commands_own(command):
    assert "chunkrun: error" in output_of(*command, "info", "absent.h5", status=2)
    endless = ["run", "--size", "64", "--expr", "u = 1 - u", "--steps", str(10**12), "-o", "out.h5"]
    with subprocess.Popen([*command, *endless], stderr=subprocess.PIPE, text=True) as process:
        # Its first line shows that it has started.
        process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        assert "stopped by a signal" in process.stderr.read()
    assert process.returncode == 128 + signal.SIGTERM
