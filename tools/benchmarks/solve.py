#!/usr/bin/env python3
"""Measures `solve poisson` on a sea with a fractal coast: against pyamg, resident, and paged.

    tools/benchmarks/solve.py build/chunkrun --cores 2 --peer
    tools/benchmarks/solve.py build/chunkrun --size 16384 --tolerance 1e-6 --paged --folder /dev/shm

It needs idle cores. chunkrun's "whole job" is from file to file, with starting and syncing, and its
"solving" is from cells in host memory to a solution on the device, with the set-up. pyamg's time is
its set-up and conjugate gradients to the same tolerance, and leaves out the files and making the
matrix. --paged gives the device a quarter of what the resident solve took, and times its link with
CuPy. The exit status is 1 if a solve does not converge, or pyamg's differs by 1e-5 of the range.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np

# About 30% is land. The source has a smooth part and a rough one.
PROBLEM = """
land = noise > {shore}
f = (sin(9 * row / rows) * cos(7 * col / cols) + noise) * 100 / rows / cols
u = 288 + sin(5 * col / cols) + row / rows
"""


class Benchmark:
    def __init__(self, chunkrun: Path, tolerance: float, repeats: int) -> None:
        self.chunkrun = str(chunkrun.resolve())
        self.tolerance = tolerance
        self.repeats = repeats

    def make(self, side: int, shore: float) -> None:
        command = [self.chunkrun, "generate", "--shape", str(side), "--noise", "fractal", "--quiet"]
        command += [f"--output={name}=in.h5" for name in ("u", "f", "land")]
        command += ["--dtype", "land=uint8", "--expr", PROBLEM.format(shore=shore)]
        subprocess.run(command, check=True)

    def once(self, options: list[str]) -> dict[str, Any]:
        command = [self.chunkrun, "solve", "poisson", "-o", "out.h5", "--json", "--quiet"]
        command += [f"{name}=in.h5:/{name}" for name in ("u", "f", "land")]
        Path("out.h5").unlink(missing_ok=True)
        start = time.perf_counter()
        text = subprocess.check_output([*command, "--tolerance", str(self.tolerance), *options])
        return {**json.loads(text), "seconds": time.perf_counter() - start}

    def solve(self, title: str, options: list[str]) -> dict[str, Any]:
        """The last report, with the median times."""
        reports = [self.once(options) for _ in range(self.repeats)]
        report = reports[-1]
        print(f"{title}: {report['iterations']} iterations, to {report['residual']:.1e}")
        for name, key in (("solving", "solving_seconds"), ("whole job", "seconds")):
            report[key] = statistics.median(each[key] for each in reports)
            rate = report["unknown_cells"] / report[key] / 1e6
            print(f"  {name:10} {report[key]:7.3f} s, {rate:6.1f} million unknowns a second")
        return report


def equations(solution: Any) -> tuple[Any, Any, Any, float]:
    """A matrix, its right-hand side, where its unknowns are, and the mean to add to them."""
    import scipy.sparse

    with h5py.File("in.h5") as file:
        u, f = (file[name][...].astype(float) for name in ("u", "f"))
    is_sea = ~np.isnan(solution)
    is_unknown = is_sea & np.pad(np.ones([side - 2 for side in u.shape], bool), 1)
    mean = u[is_sea & ~is_unknown].mean()
    sea, unknown, cols = is_sea.ravel(), is_unknown.ravel(), u.shape[1]
    # No unknown cell is on the edge, so links that run off a row's end do no harm.
    links = [1.0 * (sea[:-step] & sea[step:]) for step in (1, cols)]
    rows = scipy.sparse.diags(links * 2, [1, cols, -1, -cols], format="csr")[unknown]
    matrix = scipy.sparse.diags(np.asarray(rows.sum(axis=1)).ravel()) - rows[:, unknown]
    known = np.where(sea & ~unknown, u.ravel() - mean, 0)
    return matrix.tocsr(), rows @ known - f[is_unknown], is_unknown, mean


def compare_with_pyamg(ours: float, tolerance: float) -> bool:
    import pyamg

    with h5py.File("out.h5") as file:
        solution = file["u"][...]
    matrix, rhs, is_unknown, mean = equations(solution)
    gaps = []
    for make in (pyamg.ruge_stuben_solver, pyamg.smoothed_aggregation_solver):
        residuals: list[float] = []
        start = time.perf_counter()
        # Its default of 10 levels would leave a large coarsest one.
        solver = make(matrix, max_levels=30, max_coarse=500, coarse_solver="splu")
        theirs = solver.solve(rhs, tol=tolerance, accel="cg", maxiter=500, residuals=residuals)
        seconds = time.perf_counter() - start
        gaps.append(np.abs(theirs + mean - solution[is_unknown]).max() / np.ptp(theirs))
        print(f"pyamg's {make.__name__}: {len(residuals) - 1} iterations, {seconds:.2f} s")
        print(f"  {seconds / ours:.1f} times the whole job, and {gaps[-1]:.1e} of the range apart")
    return bool(max(gaps) <= 1e-5)


def link_rate() -> float:
    """Bytes a second each way, with both ways busy."""
    import cupy
    import cupyx

    size, rounds = 1 << 28, 8
    hosts = [cupyx.zeros_pinned(size, "uint8") for _ in range(2)]
    cards = [cupy.zeros(size, "uint8") for _ in range(2)]
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
    cupy.cuda.Device().synchronize()
    start = time.perf_counter()
    for _ in range(rounds):
        cards[0].data.copy_from_host_async(hosts[0].ctypes.data, size, streams[0])
        cards[1].data.copy_to_host_async(hosts[1].ctypes.data, size, streams[1])
    cupy.cuda.Device().synchronize()
    return size * rounds / (time.perf_counter() - start)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("chunkrun", type=Path, help="the binary")
    parser.add_argument("--folder", type=Path, help="where the files go")
    parser.add_argument("--size", type=int, default=2048, help="the grid's side")
    parser.add_argument("--shore", type=float, default=0.17, help="land is noise above this")
    parser.add_argument("--tolerance", type=float, default=1e-8)
    parser.add_argument("--cores", type=int, help="how many to use")
    parser.add_argument("--repeats", type=int, default=3, help="the median of these counts")
    parser.add_argument("--peer", action="store_true", help="compare with pyamg")
    parser.add_argument("--paged", action="store_true", help="on a GPU, page too")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    benchmark = Benchmark(arguments.chunkrun, arguments.tolerance, arguments.repeats)
    with tempfile.TemporaryDirectory(dir=arguments.folder and arguments.folder.resolve()) as folder:
        os.chdir(folder)
        benchmark.make(arguments.size, arguments.shore)
        benchmark.once([])
        report = benchmark.solve("resident", [])
        device = report["devices"][0]
        share = report["unknown_cells"] / arguments.size**2
        print(f"  {share:.0%} of the cells are unknown")
        print(f"  {device['name']} held {device['peak_bytes'] >> 20} MiB")
        if arguments.paged:
            paged = benchmark.solve("paged", ["--device-memory", str(device["peak_bytes"] // 4)])
            up, down = (paged["devices"][0][key] for key in ("bytes_up", "bytes_down"))
            rate = link_rate()
            share = max(up, down) / rate / paged["solving_seconds"]
            print(f"  {up / 1e9:.1f} GB went up and {down / 1e9:.1f} down")
            print(f"  that is {share:.0%} of the link's {rate / 1e9:.1f} GB/s")
        agrees = not arguments.peer or compare_with_pyamg(report["seconds"], arguments.tolerance)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
