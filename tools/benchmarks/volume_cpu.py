#!/usr/bin/env python3
"""Measures volume stencils on the CPU, beside Devito.

    tools/benchmarks/volume_cpu.py --size 512x512x512 --steps 96

Speeds are of compute alone, on resident float32 noise. The two take turns, so that a busy machine
slows both. Devito is first checked against chunkrun on a small volume, and the exit status is 1 if
they disagree. It needs NumPy, h5py and Devito.
"""

import argparse
import ctypes
import json
import mmap
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from peer import Fields
from peers import REPEATS, TOLERANCE, read_grids, write_grids

Size = tuple[int, ...]

SPONGE = 30
DT_OVER_DX = 0.25
ARGUMENTS = {
    "mean7": [],
    "acoustic3d": ["--set", f"sponge={SPONGE}", "--set", f"dt={DT_OVER_DX}", "--set", "dx=1"],
}
CHECKED_SIZE = (70, 66, 75)
CHECKED_STEPS = 10
TUNING_STEPS = 6


def ask_for_huge_pages(function: Any) -> None:
    """chunkrun's memory has them too. The function's cells must still be zeros."""
    cells = function._data_allocated
    start = -(-cells.ctypes.data // mmap.PAGESIZE) * mmap.PAGESIZE
    length = (cells.ctypes.data + cells.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    # Devito has touched the pages already, so they are dropped, to come back as huge ones.
    for advice in (mmap.MADV_HUGEPAGE, mmap.MADV_DONTNEED):
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), advice)


class DevitoRun:
    """A built-in in Devito's terms, with zeros past the edges."""

    def __init__(self, stencil: str, size: Size) -> None:
        os.environ.setdefault("DEVITO_LANGUAGE", "openmp")
        os.environ.setdefault("DEVITO_LOGGING", "ERROR")
        import devito

        grid = devito.Grid(shape=size, extent=[side - 1 for side in size], dtype=np.float32)
        is_wave = stencil == "acoustic3d"
        # With two buffers a wave's next step overwrites its previous one, which saves traffic.
        self.u = u = devito.TimeFunction(
            name="u",
            grid=grid,
            time_order=2 if is_wave else 1,
            space_order=8 if is_wave else 2,
            save=devito.Buffer(2),
        )
        ask_for_huge_pages(u)
        self.velocity = None
        if is_wave:
            self.velocity = devito.Function(name="velocity", grid=grid, space_order=0)
            ask_for_huge_pages(self.velocity)
            # A profile along each axis is less to read than a volume of losses.
            loss = 0
            for axis, side in zip(grid.dimensions, size, strict=True):
                profile = devito.Function(
                    name=f"loss_{axis}", grid=grid, dimensions=(axis,), shape=(side,), space_order=0
                )
                from_edge = np.minimum(np.arange(side), np.arange(side)[::-1])
                profile.data[:] = 10 / SPONGE**3 * np.maximum(SPONGE - from_edge, 0) ** 2
                loss += profile
            courant = self.velocity * DT_OVER_DX
            keep = 1 - courant * loss
            laplacian = u.laplace.evaluate.subs(grid.spacing_map)
            value = keep * (2 * u - keep * u.backward + courant**2 * laplacian)
        else:
            shifts = [(axis, by * axis.spacing) for axis in grid.dimensions for by in (-1, 1)]
            around = [u.subs(axis, axis + shift) for axis, shift in shifts]
            value = (u + sum(around)) * (1 / 7)
        self.operator = devito.Operator(devito.Eq(u.forward, value), opt="advanced")
        self.blocks: dict[str, int] = {}

    def tune(self) -> None:
        """Lets Devito choose its blocks."""
        self.operator.apply(time_M=TUNING_STEPS, autotune=("aggressive", "destructive"))
        self.blocks = self.operator._state["autotuning"][-1]["tuned"]

    def seconds_of(self, fields: Fields, steps: int) -> float:
        self.u.data[:] = fields["u"]
        if self.velocity is not None:
            self.velocity.data[:] = fields["velocity"]
        start = time.perf_counter()
        self.operator.apply(time_m=2, time_M=steps + 1, **self.blocks)
        return time.perf_counter() - start


def noise(stencil: str, size: Size) -> Fields:
    random = np.random.default_rng(1)
    names = ["u", "velocity"] if stencil == "acoustic3d" else ["u"]
    return {name: random.random(size, np.float32) for name in names}


def report_of(command: str, stencil: str, steps: int, *arguments: str) -> Any:
    shared = ["--stencil", stencil, *ARGUMENTS[stencil], "--boundary", "constant"]
    shared += ["--steps", str(steps), "--devices", "cpu", "--json", "--quiet"]
    return json.loads(subprocess.check_output([command, *arguments, *shared]))


def difference(command: str, stencil: str) -> float:
    """The largest one between the two, as a share of the largest cell."""
    fields = noise(stencil, CHECKED_SIZE)
    with tempfile.TemporaryDirectory() as folder:
        write_grids(Path(folder, "in.h5"), fields)
        inputs = [f"{name}={folder}/in.h5:/{name}" for name in fields]
        report_of(command, stencil, CHECKED_STEPS, "run", *inputs, "-o", f"{folder}/out.h5")
        expected = read_grids(Path(folder, "out.h5"))["u"]
    peer = DevitoRun(stencil, CHECKED_SIZE)
    peer.seconds_of(fields, CHECKED_STEPS)
    return float(abs(peer.u.data[CHECKED_STEPS % 2] - expected).max() / abs(expected).max())


def rates(command: str, stencil: str, size: Size, steps: int) -> tuple[float, float]:
    """The medians of chunkrun's cells a second, and of Devito's."""
    peer = DevitoRun(stencil, size)
    fields = noise(stencil, size)
    peer.seconds_of(fields, 1)
    peer.tune()
    print(f"Devito's choice for {stencil}: {peer.blocks}", file=sys.stderr)
    bench = ["bench", "--only", "resident", "--size", "x".join(map(str, size)), "--repeats", "1"]
    updates = fields["u"].size * steps
    ours, theirs = [], []
    for _ in range(REPEATS):
        report = report_of(command, stencil, steps, *bench)
        if report["device"]["cells_computed"] < updates:
            sys.exit("some tiles slept, so this is no fair comparison. Take fewer steps.")
        ours.append(report["cells_per_second"])
        theirs.append(updates / peer.seconds_of(fields, steps))
    return statistics.median(ours), statistics.median(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(ARGUMENTS), default=list(ARGUMENTS))
    parser.add_argument("--size", default="512x512x512", help="planes x rows x columns")
    parser.add_argument("--steps", type=int, default=96)
    parser.add_argument("--chunkrun", default="build/chunkrun", help="the command to measure")
    arguments = parser.parse_args()
    command = os.path.abspath(shutil.which(arguments.chunkrun) or arguments.chunkrun)
    size = tuple(int(side) for side in arguments.size.split("x"))
    print(f"{arguments.size}, {arguments.steps} steps\n")
    print("| GCells/s | chunkrun | Devito | chunkrun's lead | difference |\n|---|---|---|---|---|")
    for stencil in arguments.only:
        error = difference(command, stencil)
        if not error <= TOLERANCE:
            sys.exit(f"Devito's {stencil} differs from chunkrun's by {error:.1g}")
        ours, theirs = rates(command, stencil, size, arguments.steps)
        figures = f"{ours / 1e9:.3g} | {theirs / 1e9:.3g} | {ours / theirs:.2f} x | {error:.1g}"
        print(f"| `{stencil}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()
