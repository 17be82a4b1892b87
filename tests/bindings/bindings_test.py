"""Runs the C and Fortran tests and examples, and checks their files with other tools."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

try:
    import h5py
    import netCDF4
    import numpy as np
except ImportError as error:
    print(f"{error}. See scripts/install-packages test.")
    sys.exit(1 if "CHUNKRUN_TEST_NEEDS_TOOLS" in os.environ else 77)

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["CHUNKRUN_BUILD"])
HEADER = ROOT / "bindings/c/include/chunkrun/chunkrun.h"
FUNCTIONS = set(re.findall(r"^\w.* (chunkrun_\w+)\(", HEADER.read_text(), flags=re.M))
STRICT_C = [os.environ["CC"], "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
PATTERN = np.fromfunction(lambda row, col: (7 * row + 3 * col) % 23 - 5, (96, 160), dtype="f4")

needs_fortran = unittest.skipUnless("FC" in os.environ, "there is no Fortran compiler")
needs_mpi = unittest.skipUnless("MPIEXEC" in os.environ, "there is no MPI")


def run(*words, status=0, **variables):
    result = subprocess.run(
        words, capture_output=True, text=True, env=os.environ | variables, check=False
    )
    if result.returncode != status:
        raise AssertionError(f"{words} gave {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def run_on_two_ranks(*words):
    return run(
        *[os.environ["MPIEXEC"], "-n", "2", *words],
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_rmaps_base_oversubscribe="1",
        PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe",
        OMPI_MCA_hwloc_base_binding_policy="none",
        MPIEXEC_TIMEOUT="200",
        # Launchers that start and end together race over their common folder.
        TMPDIR=os.getcwd(),
    )


def heated(u, steps):
    for _ in range(steps):
        around = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1)
        u = u + np.float32(0.125) * (around - 4 * u)
    return u


def text_of(*patterns):
    return "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="chunkrun-")
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)

    def check_cells(self, file, dataset, expected):
        with h5py.File(file) as opened:
            np.testing.assert_array_equal(opened[dataset][...], expected, strict=True)


class Programs(InFolder):
    def setUp(self):
        super().setUp()
        for name, order in ("plate.nc", 1), ("flipped.nc", -1):
            with netCDF4.Dataset(name, "w") as file:
                for axis, places in ("y", np.arange(96)[::order]), ("x", np.arange(160)):
                    file.createDimension(axis, len(places))
                    file.createVariable(axis, "f8", axis)[:] = places
                file.createVariable("t", "f4", ("y", "x"))[:] = PATTERN[::order]
        with h5py.File("packed.h5", "w") as file:
            file["p"] = np.array([[1, 2, 3], [4, -1, 6]], "i2")
            file["p"].attrs.update(scale_factor=np.float32(0.5), _FillValue=np.int16(-1))

    def check_what_both_languages_do(self, printed):
        devices = json.loads(run(BUILD / "chunkrun", "devices", "--json").stdout)["devices"]
        self.assertEqual(
            printed.splitlines(),
            [f"version {os.environ['CHUNKRUN_VERSION']}"]
            + [f"device {d['index']}: {d['name']}, {d['kind']}, {d['float64']:d}" for d in devices],
        )
        self.check_cells("saved.nc", "t", PATTERN.astype("f8"))
        self.check_cells("saved.nc", "bytes", PATTERN.clip(0).astype("u1"))
        with netCDF4.Dataset("saved.nc") as file:
            self.assertEqual(file["t"].dimensions, ("y", "x"))
            self.assertEqual(file["bytes"]._FillValue, 200)

        counts = np.full((2, 3, 4), -1, "i2")
        counts[1, 1:, :3] = [[1, 2, 3], [4, 5, 6]]
        self.check_cells("store.data", "group/counts", counts)
        self.check_cells("store.data", "frames", np.stack([np.zeros_like(PATTERN), PATTERN]))
        with h5py.File("store.data") as file:
            stored = file["group/counts"]
            self.assertEqual([axis.label for axis in stored.dims], ["time", "y", "x"])
            self.assertEqual((stored.chunks, stored.compression), ((1, 3, 2), "gzip"))
            self.assertEqual(list(stored.attrs["range"]), [0.5, 9])
            self.assertEqual(file.attrs["title"], b'a "store"')
            self.assertNotIn("draft", file.attrs)

    def test_c(self):
        result = run(os.environ["C_TESTS"])
        self.check_what_both_languages_do(result.stdout)
        self.assertRegex(result.stderr, "chunkrun: warning: .*flipped")
        with h5py.File("saved.nc") as file:
            self.assertEqual(file["t"].compression_opts, 3)
            self.assertIn(b"from C", file.attrs["history"])
        self.assertEqual(
            json.loads(Path("saved-as-zarr/t/.zarray").read_text())["shape"], [96, 160]
        )
        self.check_cells("job.nc", "t", np.stack([heated(PATTERN, 3), heated(PATTERN, 6)]))
        self.assertEqual(Path("job.png").read_bytes()[:4], b"\x89PNG")
        self.assertIn("traceEvents", json.loads(Path("job.json").read_text()))
        self.check_cells("resumed.nc", "t", heated(PATTERN, 6))
        places = np.tensordot([100, 10, 1], np.indices((3, 4, 5)), 1)
        self.check_cells("volume.h5", "u", places.astype("f4"))
        self.check_cells("copy.h5", "part", PATTERN[:4].clip(0).astype("u8"))
        with h5py.File("copy.h5") as file:
            self.assertEqual(file["part"].attrs["_FillValue"].item(), 2**64 - 2)
        self.assertEqual(list(Path().glob("*never*")), [])

    @needs_fortran
    def test_fortran(self):
        self.check_what_both_languages_do(run(os.environ["FORTRAN_TESTS"]).stdout)
        self.check_cells("job.nc", "t", heated(PATTERN, 6))
        with netCDF4.Dataset("saved.nc") as file:
            self.assertEqual(file["t"]._FillValue, -0.1)
        stopped = run(os.environ["FORTRAN_TESTS"], "fail", status=1, GFORTRAN_ERROR_BACKTRACE="0")
        self.assertEqual(stopped.stdout, "")
        self.assertIn("chunkrun_manager_wait: the manager is null", stopped.stderr)

    @needs_mpi
    def test_two_ranks(self):
        run_on_two_ranks(os.environ["RANKS_TESTS"])
        self.check_cells("job.nc", "t", heated(PATTERN, 6))


class Interface(unittest.TestCase):
    def test_the_header_is_strict_c99_by_itself(self):
        run(*STRICT_C, "-Wstrict-prototypes", "-fsyntax-only", "-x", "c", HEADER)

    def test_the_library_exports_the_headers_functions_and_nothing_else(self):
        listed = run("nm", "--dynamic", "--defined-only", BUILD / "libchunkrun.so").stdout
        self.assertEqual(
            {line.split()[-1] for line in listed.splitlines()},
            {"chunkrun_0.1"} | {f"{name}@@chunkrun_0.1" for name in FUNCTIONS},
        )
        dynamic = run("readelf", "--dynamic", BUILD / "libchunkrun.so").stdout
        self.assertRegex(dynamic, r"SONAME.*\[libchunkrun\.so\.0\]")

    def test_every_function_is_tested_and_is_in_fortran(self):
        called = set(re.findall(r"(chunkrun_\w+)\(", text_of("tests/bindings/*/*.c")))
        self.assertEqual(FUNCTIONS - called, set())
        fortran = text_of("bindings/fortran/src/*")
        bound = set(re.findall(r'name="(chunkrun_\w+)"', fortran))
        self.assertEqual(FUNCTIONS ^ bound, {"chunkrun_options_set_integer"})
        offered = set(re.findall(r"(?:subroutine|interface) (chunkrun_\w+)", fortran))
        called = set(re.findall(r"call (chunkrun_\w+)", text_of("tests/bindings/*/*.f90")))
        self.assertEqual(offered - called, set())

    def test_fortran_has_the_headers_constants(self):
        def constants(text):
            return dict(re.findall(r"(chunkrun_\w+) = (\d+)", text.lower()))

        in_c = constants(HEADER.read_text())
        fortran = text_of("bindings/fortran/src/*")
        self.assertIn(f"max_axes = {in_c.pop('chunkrun_max_axes')}\n", fortran)
        self.assertEqual(constants(fortran), in_c)

    def test_the_manual_lists_every_option(self):
        names = re.findall(r'^    \{"(\w+)",', text_of("bindings/c/src/option_names.cpp"), re.M)
        self.assertGreater(len(names), 30)
        manual = text_of("docs/c-and-fortran.md")
        self.assertEqual([name for name in names if f"`{name}`" not in manual], [])


class InstalledExamples(InFolder):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="chunkrun-")
        cls.addClassCleanup(folder.cleanup)
        first = Path(folder.name) / "first"
        run(os.environ["CMAKE"], "--install", BUILD, "--prefix", first)
        cls.prefix = first.rename(first.with_name("moved"))
        cls.examples = next(cls.prefix.rglob("examples"))

    def check_heat(self, shape, left):
        start = np.zeros(shape, "f4")
        start[:100, left : left + 100] = 1
        self.check_cells("heat.h5", "u", heated(start, 50))

    def test_c_with_pkg_config(self):
        def ask(*words):
            folder = next(self.prefix.rglob("chunkrun.pc")).parent
            return shlex.split(run("pkg-config", *words, PKG_CONFIG_PATH=str(folder)).stdout)

        self.assertEqual(ask("--modversion", "chunkrun"), [os.environ["CHUNKRUN_VERSION"]])
        run(*STRICT_C, self.examples / "c/heat.c", *ask("--cflags", "--libs", "chunkrun"))
        result = run("./a.out", "heat.h5", LD_LIBRARY_PATH=ask("--variable=libdir", "chunkrun")[0])
        self.assertEqual(result.stdout, "total heat 10000.0, hottest cell 1.000\n")
        self.check_heat((1024, 1024), left=200)

    @needs_fortran
    @needs_mpi
    def test_fortran_with_find_package_on_two_ranks(self):
        cmake = os.environ["CMAKE"]
        run(cmake, "-S", self.examples / "fortran", "-B", ".", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run(cmake, "--build", ".")
        result = run_on_two_ranks("./mpi_heat", "heat.h5")
        self.assertEqual(result.stdout, "total heat 10000.0 on 2 ranks\n")
        self.check_heat((768, 1024), left=462)


if __name__ == "__main__":
    unittest.main()
