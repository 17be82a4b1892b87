#!/usr/bin/env python3
"""Runs chunkrun and each installed peer on one grid and stencil, and checks that they agree.

It prints a Markdown table, and may draw a chart. It needs NumPy and h5py.
"""

import argparse
import html
import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cpu_peers
import gpu_peers
import h5py
import numpy as np
from peer import Fields, Peer, Settings
from workloads import WORKLOADS, Workload

REPEATS = 3
# Peers contract and reorder their arithmetic, so they agree only to rounding.
TOLERANCE = 1e-3
MakePeer = Callable[[Workload, Settings], Peer]


@dataclass(frozen=True)
class Result:
    name: str
    cells_per_second: float
    file_seconds: float
    error: float


def write_grids(path: Path, fields: Fields) -> None:
    with h5py.File(path, "w") as file:
        for name, cells in fields.items():
            file[name] = cells
    with path.open("rb") as file:
        os.fsync(file.fileno())


def read_grids(path: Path) -> Fields:
    with h5py.File(path) as file:
        return {name: file[name][...] for name in file if file[name].ndim >= 2}


def error_of(u: Any, folder: Path) -> float:
    """The largest difference from chunkrun's resident result, as a share of its largest cell."""
    reference = read_grids(folder / "reference.h5")["u"]
    rows = range(0, len(u), 256)
    difference = np.max([np.abs(u[i : i + 256] - reference[i : i + 256]).max() for i in rows])
    return float(difference / max(reference.max(), -reference.min()))


def compute_rate(make: MakePeer, workload: Workload, settings: Settings, folder: Path) -> float:
    peer = make(workload, settings)
    fields = read_grids(folder / "in.h5")
    seconds = []
    # The first run compiles, and does not count.
    for _ in range(1 + REPEATS):
        state = peer.load(fields)
        start = time.perf_counter()
        peer.advance(state, settings.steps)
        seconds.append(time.perf_counter() - start)
    return settings.size**2 * settings.steps / statistics.median(seconds[1:])


def whole_job(make: MakePeer, workload: Workload, settings: Settings, folder: Path) -> str:
    peer = make(workload, settings)
    u = peer.unload(peer.advance(peer.load(read_grids(folder / "in.h5")), settings.steps))
    write_grids(folder / "out.h5", {"u": u})
    return peer.name


def measure_peer(make: MakePeer, workload: Workload, settings: Settings, folder: Path) -> Result:
    """Each part has a process of its own, and the second finds what the first has cached."""

    def in_new_process(work: Callable[..., Any]) -> Any:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(work, make, workload, settings, folder).result()

    rate = in_new_process(compute_rate)
    start = time.perf_counter()
    name = in_new_process(whole_job)
    file_seconds = time.perf_counter() - start
    error = error_of(read_grids(folder / "out.h5")["u"], folder)
    (folder / "out.h5").unlink()
    return Result(name, rate, file_seconds, error)


def measure_chunkrun(
    command: str, kind: str, workload: Workload, settings: Settings, folder: Path, devices: str
) -> tuple[Result, str]:
    """Returns the device's name too."""
    shared = [*workload.arguments, "--boundary", "constant", "--steps", str(settings.steps)]
    shared += ["--devices", devices, "--json", "--quiet"]
    if kind == "paged":
        shared += ["--device-memory", str(settings.budget)]

    def report_of(*arguments: str) -> Any:
        return json.loads(subprocess.check_output([command, *arguments, *shared], cwd=folder))

    bench = report_of("bench", "--only", kind, "--size", str(settings.size))
    if bench["device"]["cells_computed"] < settings.size**2 * settings.steps:
        sys.exit("some tiles slept, so this is no fair comparison. Take fewer steps.")
    output = "reference.h5" if kind == "resident" else "paged.h5"
    job = ["run", *(f"{name}=in.h5:/{name}" for name in workload.fields), "-o", output]
    report_of(*job)
    (folder / output).unlink()
    start = time.perf_counter()
    report_of(*job)
    file_seconds = time.perf_counter() - start
    error = error_of(read_grids(folder / output)["u"], folder)
    result = Result(f"chunkrun, {kind}", bench["cells_per_second"], file_seconds, error)
    return result, bench["device"]["name"]


def table(results: list[Result]) -> str:
    lines = [
        "| | GCells/s | chunkrun's lead | whole process, file to file | difference |",
        "|---|---|---|---|---|",
    ]
    for result in results:
        lead = results[0].cells_per_second / result.cells_per_second
        lines.append(
            f"| {result.name} | {result.cells_per_second / 1e9:.4g} | {lead:.2f} x "
            f"| {result.file_seconds:.2f} s | {result.error:.1g} |"
        )
    return "\n".join(lines)


def chart(title: str, results: list[Result]) -> str:
    height = 60 + 30 * len(results)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" '
        'font-family="sans-serif" font-size="14">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="26" font-weight="bold">{html.escape(title)}</text>',
    ]
    fastest = max(result.cells_per_second for result in results)
    for index, result in enumerate(sorted(results, key=lambda each: -each.cells_per_second)):
        top, length = 46 + 30 * index, 470 * result.cells_per_second / fastest
        figure = f"{result.cells_per_second / 1e9:.4g}"
        colour = "#1f6fb4" if result.name.startswith("chunkrun") else "#9aa3ab"
        parts += [
            f'<text x="212" y="{top + 16}" text-anchor="end">{result.name}</text>',
            f'<rect x="220" y="{top}" width="{length:.1f}" height="22" fill="{colour}"/>',
            f'<text x="{length + 226:.1f}" y="{top + 16}">{figure}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", choices=["gpu", "cpu"])
    parser.add_argument("--stencil", choices=list(WORKLOADS), default="mean5")
    parser.add_argument("--size", type=int, default=8192, help="the grid's side, a multiple of 4")
    parser.add_argument("--steps", type=int, default=256)
    parser.add_argument("--budget", type=int, help="MiB for the paged runs (default: none)")
    parser.add_argument("--chunkrun", default="build/chunkrun", help="the command to measure")
    parser.add_argument("--folder", default="/var/tmp", help="where the files go")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    arguments = parser.parse_args()
    if arguments.size % gpu_peers.ROWS_A_THREAD != 0:
        parser.error("--size must be a multiple of 4")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    workload = WORKLOADS[arguments.stencil]
    settings = Settings(arguments.size, arguments.steps, (arguments.budget or 0) << 20)
    command = os.path.abspath(shutil.which(arguments.chunkrun) or arguments.chunkrun)
    results = []
    with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
        folder = Path(name)
        random = np.random.default_rng(1)
        shape = (settings.size, settings.size)
        write_grids(
            folder / "in.h5", {f: random.random(shape, np.float32) for f in workload.fields}
        )
        for kind in ["resident", "paged"] if settings.budget else ["resident"]:
            result, device = measure_chunkrun(
                command, kind, workload, settings, folder, arguments.devices
            )
            results.append(result)
        for make in (gpu_peers if arguments.devices == "gpu" else cpu_peers).PEERS:
            if make is gpu_peers.cupy_strips and not settings.budget:
                continue
            try:
                results.append(measure_peer(make, workload, settings, folder))
            except ImportError as error:
                print(f"{make.__name__} is left out: {error}", file=sys.stderr)
    title = f"{workload.name}, {settings.size} x {settings.size}, {settings.steps} steps, {device}"
    print(f"{title}\n\n{table(results)}")
    if arguments.chart:
        arguments.chart.write_text(chart(f"{title} (GCells/s)", results))
    if wrong := [result.name for result in results if not result.error <= TOLERANCE]:
        sys.exit(f"these disagree with chunkrun: {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
