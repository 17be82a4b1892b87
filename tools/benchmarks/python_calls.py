#!/usr/bin/env python3
"""Measures chunkrun.run from array to array. It needs the Python package.

    tools/benchmarks/python_calls.py overhead memmap
    tools/benchmarks/python_calls.py paged one-step --side 65536 --device-memory 2GiB

`paged` compares with the command's `bench`, and `one-step` with CuPy.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import chunkrun
import numpy as np

MEBIBYTE = 1 << 20
BAND_ROWS = 256


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """The first call compiles, and does not count."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def with_noise(array: Any) -> Any:
    def fill(top: int) -> None:
        np.random.default_rng(top).random(dtype=np.float32, out=array[top : top + BAND_ROWS])

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(0, len(array), BAND_ROWS)))
    return array


def noise(side: int) -> Any:
    return with_noise(np.empty((side, side), np.float32))


def overhead(_: argparse.Namespace) -> None:
    u = noise(512)
    call = median_seconds(lambda: chunkrun.run("mean5", u), 1000)
    manager = chunkrun.Manager()
    grid = manager.from_array(u)
    step = statistics.median(manager.run("mean5", grid).report.stepping_seconds for _ in range(999))
    print(f"overhead: a call on 512x512 takes {call * 1e3:.2f} ms, of which the step alone")
    print(f"          would take {step * 1e3:.2f} ms on a resident grid")


def anonymous_mebibytes() -> float:
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


def run_on_memmap(folder: str, side: int) -> None:
    u, out = (np.memmap(Path(folder, name), "f4", "w+", shape=(side, side)) for name in "uv")
    with_noise(u)
    seen = [anonymous_mebibytes()]
    report = chunkrun.run(
        "mean5",
        u,
        out=out,
        steps=16,
        device_memory="128MiB",
        host_memory="128MiB",
        progress=lambda _: seen.append(anonymous_mebibytes()),
    ).report
    print(f"memmap:   {u.nbytes // MEBIBYTE} MiB in {report.seconds:.1f} s.", end=" ")
    print(f"Anonymous memory was {seen[0]:.0f} MiB before, and at most {max(seen):.0f}")


def memmap(_: argparse.Namespace) -> None:
    for side in (8192, 16384, 32768):
        with tempfile.TemporaryDirectory() as folder:
            run_on_memmap(folder, side)


def paged(arguments: argparse.Namespace) -> None:
    side, steps, budget = arguments.side, arguments.steps, arguments.device_memory
    words = (
        f"--size {side} --steps {steps} --device-memory {budget} --only paged --repeats 1 --json"
    )
    printed = subprocess.check_output([arguments.command, "bench", "--quiet", *words.split()])
    theirs = json.loads(printed)["cells_per_second"]
    u = noise(side)
    seconds = median_seconds(lambda: chunkrun.run("mean5", u, steps=steps, device_memory=budget), 1)
    ours = u.size * steps / seconds
    print(
        f"paged:    {ours / 1e9:.1f} GCells/s from array to array, {ours / theirs:.0%} of bench's"
    )


def one_step(arguments: argparse.Namespace) -> None:
    import cupy

    kernel = cupy.ElementwiseKernel(
        "raw float32 u, int64 side",
        "float32 v",
        """const long long row = i / side, col = i % side;
        v = (u[i] + u[row > 0 ? i - side : i] + u[row + 1 < side ? i + side : i]
             + u[col > 0 ? i - 1 : i] + u[col + 1 < side ? i + 1 : i]) * 0.2f""",
    )

    def by_cupy(u: Any) -> Any:
        return kernel(cupy.asarray(u), len(u), cupy.empty(u.shape, "f4")).get()

    def by_chunkrun(u: Any) -> Any:
        return chunkrun.run("mean5", u, device_memory=arguments.device_memory)["u"]

    small, u = noise(1000), noise(arguments.side)
    np.testing.assert_allclose(by_chunkrun(small), by_cupy(small), rtol=1e-6)
    ours, theirs = median_seconds(lambda: by_chunkrun(u), 3), median_seconds(lambda: by_cupy(u), 3)
    print(f"one step: {ours:.2f} s from host to host, and {theirs:.2f} s by CuPy")


MEASURES = {"overhead": overhead, "memmap": memmap, "paged": paged, "one-step": one_step}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=list(MEASURES))
    parser.add_argument("--side", type=int, default=16384)
    parser.add_argument("--steps", type=int, default=4096)
    parser.add_argument("--device-memory", default="2GiB")
    parser.add_argument("--command", default=shutil.which("chunkrun") or "build/chunkrun")
    arguments = parser.parse_args()
    print(f"device:   {next(device.name for device in chunkrun.devices() if device.default)}")
    for name in arguments.measures:
        MEASURES[name](arguments)


if __name__ == "__main__":
    main()
