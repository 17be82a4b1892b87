#!/usr/bin/env python3
"""Times one-step jobs from file to file against what a user would otherwise do.

From gzip to gzip, chunkrun runs against a loop over strips with h5py and SciPy. Uncompressed, it
runs against cp and sync. Every time includes starting up and syncing the output. The inputs are in
the page cache if they fit. The table goes to stderr and the JSON to stdout.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from scipy import ndimage

GZIP_LEVEL = 4
STRIP_ROWS = 256
CELL_BYTES = 4
# SciPy adds in float64 and chunkrun in float32.
RELATIVE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    output_bytes: int


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([MG])(?:iB)?", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 256M or 4GiB")
    return int(float(match[1]) * (1 << (20 if match[2] == "M" else 30)))


def call(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(work: Callable[[], object], output: Path, repeats: int) -> Timing:
    """Returns the run with the median time."""
    timings = []
    for _ in range(repeats):
        output.unlink(missing_ok=True)
        os.sync()
        cpu, start = sum(os.times()[:4]), time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        timings.append(Timing(seconds, sum(os.times()[:4]) - cpu, output.stat().st_size))
    median = statistics.median_low(timing.seconds for timing in timings)
    return next(timing for timing in timings if timing.seconds == median)


def smooth_with_scipy(source: Path, target: Path) -> None:
    """Applies mean5. Strips follow the chunks, so each chunk is decoded and encoded once."""
    weights = np.array([[0, 0.2, 0], [0.2, 0.2, 0.2], [0, 0.2, 0]])
    with h5py.File(source) as reader, h5py.File(target, "x") as writer:
        grid = reader["u"]
        result = writer.create_dataset(
            "u", grid.shape, grid.dtype, chunks=grid.chunks, shuffle=True, compression=GZIP_LEVEL
        )
        rows = grid.chunks[0]
        strip = grid[:rows]
        above = strip[:1]
        for top in range(0, len(grid), rows):
            following = grid[top + rows : top + 2 * rows]
            padded = np.concatenate([above, strip, following[:1] if len(following) else strip[-1:]])
            result[top : top + rows] = ndimage.correlate(padded, weights, mode="nearest")[1:-1]
            above, strip = strip[-1:], following
    call("sync", target)


def copy_and_sync(source: Path, target: Path) -> None:
    call("cp", "--reflink=never", source, target)
    call("sync", target)


def strip_error(reference: Path, results: list[Path], top: int) -> float:
    def strip(path: Path) -> np.typing.NDArray[np.float32]:
        with h5py.File(path) as file:
            return np.asarray(file["u"][top : top + STRIP_ROWS])

    expected = strip(reference)
    return float(np.max([np.max(np.abs(strip(path) / expected - 1)) for path in results]))


def largest_relative_error(reference: Path, results: list[Path], side: int) -> float:
    """NaN if any cell is."""
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        errors = pool.map(partial(strip_error, reference, results), range(0, side, STRIP_ROWS))
        return float(np.max(list(errors)))


def benchmark(arguments: argparse.Namespace, folder: Path) -> dict[str, object]:
    side = max(1, round(math.sqrt(arguments.size / CELL_BYTES) / STRIP_ROWS)) * STRIP_ROWS
    packed, plain = folder / "gzip.h5", folder / "plain.h5"
    ours, ours_plain = folder / "chunkrun-gzip.h5", folder / "chunkrun-plain.h5"
    theirs, copied = folder / "scipy.h5", folder / "copy.h5"
    gzip = ("--compress", f"gzip:{GZIP_LEVEL}")

    def chunkrun(*words: str | Path) -> str:
        return call(arguments.chunkrun, *words, "--devices", arguments.devices, "--quiet", "--json")

    def smooth(source: Path, target: Path, *options: str) -> str:
        return chunkrun("run", source, "-o", target, "--stencil", "mean5", *options)

    # Terrain in quarters of a metre, whose hills do not depend on the grid's size.
    terrain = (
        "--noise",
        "fractal",
        "--wavelength",
        "512",
        "--expr",
        "round(6000 + 3000*noise) / 4",
    )
    chunkrun("generate", "-o", packed, "--shape", str(side), *terrain, *gzip)
    chunkrun("run", packed, "-o", plain, "--steps", "0")
    # The driver compiles and caches the kernel on this run.
    report = json.loads(smooth(plain, ours_plain))

    repeats = arguments.repeats
    timings = {
        "chunkrun, gzip": measure(partial(smooth, packed, ours, *gzip), ours, repeats),
        "h5py and SciPy": measure(partial(smooth_with_scipy, packed, theirs), theirs, 1),
        "chunkrun, plain": measure(partial(smooth, plain, ours_plain), ours_plain, repeats),
        "cp and sync": measure(partial(copy_and_sync, plain, copied), copied, repeats),
    }
    error = largest_relative_error(theirs, [ours, ours_plain], side)
    if not error <= RELATIVE_TOLERANCE:
        sys.exit(f"chunkrun and SciPy disagree, by up to {error:.3g} of a cell's value")

    grid_bytes = side * side * CELL_BYTES
    speedup = timings["h5py and SciPy"].seconds / timings["chunkrun, gzip"].seconds
    share = timings["cp and sync"].seconds / timings["chunkrun, plain"].seconds
    print_table(timings, grid_bytes, speedup, share)
    return {
        "shape": [side, side],
        "cores": len(os.sched_getaffinity(0)),
        "devices": [device["name"] for device in report["devices"]],
        "compression_ratio": grid_bytes / packed.stat().st_size,
        "largest_relative_error": error,
        "timings": {name: asdict(timing) for name, timing in timings.items()},
        "gzip_speedup": speedup,
        "share_of_copy_speed": share,
    }


def print_table(timings: dict[str, Timing], grid_bytes: int, speedup: float, share: float) -> None:
    lines = [f"{'':16}{'seconds':>9}{'CPU s':>9}{'MiB/s':>9}{'output MiB':>12}"]
    lines += [
        f"{name:16}{timing.seconds:9.2f}{timing.cpu_seconds:9.2f}"
        f"{grid_bytes / 2**20 / timing.seconds:9.0f}{timing.output_bytes / 2**20:12.0f}"
        for name, timing in timings.items()
    ]
    lines.append(f"gzip: {speedup:.1f} times h5py and SciPy. Plain: {share:.0%} of cp and sync.")
    print("\n".join(lines), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunkrun", default="build/chunkrun", help="default: %(default)s")
    parser.add_argument("--size", type=parse_size, default="4GiB", help="default: %(default)s")
    parser.add_argument("--folder", default=".", help="on a disk with five times the size free")
    parser.add_argument("--devices", default="auto", help="as for chunkrun")
    parser.add_argument(
        "--repeats", type=int, choices=range(1, 10), default=3, help="of all but the SciPy loop"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="chunkrun-files-", dir=arguments.folder) as folder:
        print(json.dumps(benchmark(arguments, Path(folder).resolve())))


if __name__ == "__main__":
    main()
