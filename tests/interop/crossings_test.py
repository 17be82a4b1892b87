"""Random jobs that cross formats, types, slices, volumes, totals, windows, ranks and resumes.

Cells are small whole numbers or NaN, so NumPy's result is exact in any order and any type.
CHUNKRUN_TEST_CASES and CHUNKRUN_TEST_SEED choose the cases of the long form.
"""

import itertools
import json
import os
import random
import re
import shutil
import tempfile
from pathlib import Path

from newer_tools import ZarrScenario, h5py, main, netCDF4, np, save_h5, zarr

# isort: split
from harness import BINARY, full_only

FEATURES = (
    *("slices", "volume", "narrow field", "missing cells", "total", "large window", "repeat"),
    *("snapshots", "record", "source", "receivers", "stop test"),
    *("paging", "ranks", "resume", "Zarr", "GeoTIFF"),
)
PADDING = {"nearest": "edge", "wrap": "wrap", "reflect": "symmetric", "mirror": "reflect"}
FILL = 99
HAS_MPI = shutil.which("mpiexec") and (BINARY.parent / "chunkrun-mpi.so").exists()
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "MPIEXEC_TIMEOUT": "300",
}


def joined(numbers, separator=","):
    return separator.join(map(str, numbers))


class Job:
    """What settles the answer, and NumPy's answer. Files are made in the current folder."""

    def __init__(self, draw, features):
        self.draw, self.features = draw, features
        self.axes = (-3, -2, -1) if "volume" in features else (-2, -1)
        most = (9, 12, 40) if "volume" in features else (70, 70)
        grid = [draw.choice([1, 2, *(draw.randint(3, side) for _ in range(6))]) for side in most]
        self.leading = draw.choice([[2], [5], [2, 3]]) if "slices" in features else []
        self.mode = draw.choice([*PADDING, "constant"])
        self.offset = (-1, 1, -2)[-len(grid) :]
        self.radii = (2, 4, 3)[-len(grid) :]
        self.source = [draw.randrange(side) for side in grid]
        self.every = draw.randint(1, 3)
        self.steps = self.every * draw.randint(2, 4)
        numbers = np.random.default_rng(draw.getrandbits(32))
        self.u = numbers.integers(0, 50, self.leading + grid).astype(float)
        self.w = numbers.integers(0, 9, draw.choice([grid[-2:], grid, self.u.shape])).astype(float)
        if "missing cells" in features:
            self.u[numbers.random(self.u.shape) < 0.2] = np.nan
        self.output = "out." + self.suffix()
        # A GeoTIFF holds only the field.
        self.rest = "rest.h5" if self.output == "out.tif" else self.output

    def suffix(self):
        """Of an input or an output. Each is drawn by itself."""
        suffixes = [
            s for name, s in (("Zarr", "zarr"), ("GeoTIFF", "tif")) if name in self.features
        ]
        return self.draw.choice(suffixes or ["h5", "nc"])

    def text(self):
        near = f"u[{joined(self.offset)}]"
        terms = [f"(isnan({near}) ? 1 : {near})", "w", "step"]
        if "large window" in self.features:
            terms.append(f"nansum(u[box({joined(self.radii)})])")
        if "total" in self.features:
            terms.append("grid_count(u > 20)")
        text = f"u = (u + {' + '.join(terms)}) % 50"
        if "repeat" in self.features:
            text = f"repeat 2 {{ {text} }}"
        if "narrow field" in self.features:
            text = f"field u: {self.draw.choice(['uint8', 'int16', 'float16'])}; {text}"
        return text

    def shifted(self, cells, offsets):
        for axis, offset in zip(self.axes, offsets, strict=True):
            widths = [(0, 0)] * cells.ndim
            widths[axis] = (abs(offset), abs(offset))
            places = np.arange(cells.shape[axis]) + abs(offset) + offset
            cells = np.pad(cells, widths, PADDING.get(self.mode, "constant")).take(places, axis)
        return cells

    def turn(self, u, step):
        total = u + np.nan_to_num(self.shifted(u, self.offset), nan=1) + self.w + step
        if "large window" in self.features:
            for offsets in itertools.product(*(range(-r, r + 1) for r in self.radii)):
                total += np.nan_to_num(self.shifted(u, offsets))
        if "total" in self.features:
            total += (u > 20).sum(self.axes, keepdims=True)
        return total % 50

    def states(self):
        """For each step, the cells and whether each slice took it. Then each slice's last cells."""
        u, states, is_taken = self.u, [], []
        goes_on = np.ones(self.leading + [1] * len(self.axes), bool)
        for step in range(self.steps):
            new = self.turn(u, step)
            new = self.turn(new, step) if "repeat" in self.features else new
            if "source" in self.features:
                new[(..., *self.source)] += step % 3
            u = np.where(goes_on, new, u)
            states.append(np.where(goes_on, u, np.nan))
            is_taken.append(goes_on.reshape(self.leading))
            if "stop test" in self.features and (step + 1) % self.every == 0:
                goes_on = goes_on & (np.nansum(u, self.axes, keepdims=True) % 3 != 0)
            if not goes_on.any():
                break
        return np.array(states), np.array(is_taken), u

    def expected(self):
        states, is_taken, last = self.states()
        snapshots = states[self.every - 1 :: self.every]
        outputs = {"u": snapshots if "snapshots" in self.features else last}
        if "record" in self.features:
            masses = np.where(is_taken, np.nansum(states, self.axes), np.nan)
            outputs["mass"] = np.moveaxis(masses, 0, -1)
        if "receivers" in self.features:
            samples = states[..., ::2, ::3].reshape(len(states), *self.leading, -1)
            outputs["heard"] = np.moveaxis(samples, 0, -2)
        return outputs

    def save(self, name, cells, convert):
        """Stores the cells in some format, type and layout, and returns the input that has them."""
        draw, suffix = self.draw, self.suffix()
        dtype = draw.choice(["u1", "i1", "i2", "u2", "i4", "f2", "f4", "f4", "f8"])
        attributes = {"_FillValue": np.array(FILL, dtype)} if np.isnan(cells).any() else {}
        flip = ",::-1" if draw.random() < 0.2 else ""
        stored = np.nan_to_num(cells[..., ::-1] if flip else cells, nan=FILL).astype(dtype)
        chunks = tuple(draw.randint(1, side) for side in stored.shape)
        file = f"{name}.{suffix}"
        if suffix == "zarr":
            array = zarr.open_group(file, zarr_format=2).create_array(
                name, data=stored, chunks=chunks, fill_value=FILL if attributes else None
            )
            array.attrs["_ARRAY_DIMENSIONS"] = [f"axis{i}" for i in range(-stored.ndim, 0)]
        elif suffix == "tif" and stored.ndim == 2:
            save_h5(f"{name}.h5", stored, name, attributes)
            convert(f"run {name}={name}.h5 --steps 0 -o {name}={file}")
        elif suffix == "nc" and dtype in ("i1", "i2", "i4", "f4", "f8"):
            with netCDF4.Dataset(file, "w", format="NETCDF3_CLASSIC") as dataset:
                axes = [dataset.createDimension(f"a{i}", n) for i, n in enumerate(stored.shape)]
                fill = FILL if attributes else None
                dataset.createVariable(name, dtype, axes, fill_value=fill)[...] = stored
        elif stored.ndim > 2 and len(stored) > 1 and draw.random() < 0.5:
            file = f"{name}-*.h5"
            for i, part in enumerate(np.array_split(stored, 2)):
                save_h5(f"{name}-{i}.h5", part, name, attributes)
        else:
            file = f"{name}.h5"
            layout = draw.choice([{}, {"chunks": chunks, "compression": "gzip"}])
            save_h5(file, stored, name, attributes, **layout)
        return f"'{name}={file}[...{flip}]'"

    def arguments(self, convert):
        """All but the steps and the schedule."""
        draw = self.draw
        words = ["run", self.save("u", self.u, convert), self.save("w", self.w, convert)]
        words += [f"--expr '{self.text()}' --boundary {self.mode} -o u={self.output}:/u"]
        words += [f"--compress {draw.choice(['none', 'none', 'gzip'])}"]
        if self.output == "out.zarr":
            words.append(f"--format {draw.choice(['zarr', 'zarr2'])}")
        if draw.random() < 0.5:
            words.append(f"--dtype u={draw.choice(['uint8', 'int16', 'float64'])}")
        if (
            self.output == "out.tif"
            and not self.features & {"record", "receivers"}
            and draw.random() < 0.3
        ):
            words.append("--format cog")
        if "source" in self.features:
            words.append(f"--source 'u@{joined(self.source)}=step % 3'")
        if "stop test" in self.features:
            words.append(f"--until 'sum(u) % 3 == 0' --check-every {self.every}")
        if "snapshots" in self.features:
            words.append(f"--every {self.every}")
        if "record" in self.features:
            words.append(f"--record 'mass=grid_sum(u)' -o mass={self.rest}")
        if "receivers" in self.features:
            planes = ":," * (len(self.axes) - 2)
            words.append(f"--receivers 'heard=u[{planes}::2,::3]' -o heard={self.rest}")
        return " ".join(words)

    def schedule(self):
        """Options, and the ranks to run them on. Each attempt has its own."""
        draw, words = self.draw, []
        if "paging" in self.features:
            words.append(f"--device-memory {draw.choice([16, 64, 400])}K")
            words.append(f"--host-memory {draw.choice([64, 256, 4096])}K")
            if draw.random() < 0.5:
                words.append("--devices 0,0")
        if draw.random() < (0.7 if self.features & {"paging", "ranks"} else 0.2):
            words.append(f"--tile {'2x4' if 'volume' in self.features else '8x16'}")
        return " ".join(words), draw.choice([2, 3]) if "ranks" in self.features and HAS_MPI else 1


class Crossings(ZarrScenario):
    def launch(self, job, arguments):
        """A budget that is refused gives way to the one that the refusal names, which must do."""
        schedule, ranks = job.schedule()
        options = {"launcher": ["mpiexec", "-n", str(ranks)], "env": OPEN_MPI} if ranks > 1 else {}
        for kind in ("device", "host", "device", None):
            command = f"{arguments} {schedule} --json --quiet"
            result = self.attempt(command, **options)
            self.story.append(f"{ranks} ranks: {command}\n{result.stderr}")
            needed = re.search(rf"{kind} memory budget.*?(\d+) bytes \(", result.stderr, re.S)
            if result.returncode == 2 and needed:
                schedule = re.sub(rf"({kind}-memory )\w+", rf"\g<1>{needed[1]}", schedule)
            elif result.returncode != 2:
                break
        self.assertIn(result.returncode, (0, 3, 75), "\n".join(self.story))
        report = json.loads(result.stdout)
        self.assertEqual(report["ranks"], ranks, command)
        for device in report["devices"]:
            self.assertLessEqual(device["peak_bytes"], device["budget_bytes"], command)
        return result.returncode, report

    def convert(self, command):
        result = self.attempt(command)
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stderr}")

    def cells_in(self, file, name):
        if file.endswith(".tif"):
            self.convert(f"run {file} --steps 0 --precision float64 -o back.h5:/{name}")
            file = "back.h5"
        array = (zarr.open_group if file.endswith(".zarr") else h5py.File)(file, mode="r")[name]
        is_version_2 = file.endswith(".zarr") and Path(file, ".zgroup").exists()
        fill = array.fill_value if is_version_2 else array.attrs.get("_FillValue")
        cells = array[...]
        return cells if cells.dtype.kind == "f" else np.where(cells == fill, np.nan, cells)

    def check(self, seed, features):
        job, self.story = Job(random.Random(seed), features), [f"{seed}: {sorted(features)}"]
        arguments = job.arguments(self.convert)
        if "resume" in features:
            arguments += " --checkpoint saves --resume"
            if job.draw.random() < 0.5:
                self.launch(job, f"{arguments} --steps {job.every}")
            for _ in range(job.draw.randint(1, 2)):
                self.launch(job, f"{arguments} --steps {job.steps} --epoch 1 --time-limit 1ms")
        status, report = self.launch(job, f"{arguments} --steps {job.steps}")
        self.assertIn(status, (0, 3) if "stop test" in features else (0,))
        if "resume" in features:
            saves = report["checkpoints"]
            self.assertTrue(saves["resumed_at"] or saves["was_finished"], "\n".join(self.story))
        for name, expected in job.expected().items():
            file = job.output if name == "u" else job.rest
            cells = self.cells_in(file, name)
            # A GeoTIFF has one axis of bands for all the leading ones.
            cells = cells.reshape(expected.shape) if file.endswith(".tif") else cells
            np.testing.assert_array_equal(cells, expected, "\n".join([name, *self.story]))

    def check_each(self, cases):
        self.need("gdalinfo")
        for seed, features in cases:
            with self.subTest(seed), tempfile.TemporaryDirectory(prefix="chunkrun-") as folder:
                home = os.getcwd()
                os.chdir(folder)
                try:
                    self.check(seed, features)
                finally:
                    os.chdir(home)

    def test_a_volume_and_a_batch_with_all_that_they_can_have(self):
        batch = {"slices", "narrow field", "missing cells", "snapshots", "Zarr", "GeoTIFF"}
        self.check_each([(1, set(FEATURES) - {"repeat", "stop test", "GeoTIFF"}), (2, batch)])

    @full_only
    def test_random_features_together(self):
        draw = random.Random(int(os.environ.get("CHUNKRUN_TEST_SEED", "0")))
        cases = [
            (draw.getrandbits(32), {name for name in FEATURES if draw.random() < 0.4})
            for _ in range(int(os.environ.get("CHUNKRUN_TEST_CASES", "60")))
        ]
        self.check_each(cases)
        if len(cases) >= 60:
            drawn = {pair for _, has in cases for pair in itertools.combinations(sorted(has), 2)}
            self.assertEqual(set(itertools.combinations(sorted(FEATURES), 2)) - drawn, set())


if __name__ == "__main__":
    main()
