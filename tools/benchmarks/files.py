#!/usr/bin/env python3
"""Times whole jobs from file to file, beside plain copies and other tools.

Each time is of a whole process whose kernels are cached, with its last sync. The inputs are in the
page cache if they fit. "Net" takes off the time of `chunkrun devices`. It prints a Markdown table.
"""

import argparse
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import file_peers
import h5py
import numpy as np

Words = list[str | Path]
CORES = len(os.sched_getaffinity(0))
MEAN9 = "u = mean(u[-1..1,-1..1])"
# Its result compresses as well as its input.
MAX9 = "u = max(u[-1..1,-1..1])"
# Terrain in quarters of a metre, whose hills do not depend on the grid's size.
TERRAIN = ["--noise", "fractal", "--wavelength", "512", "--expr", "round(6000 + 3000*noise) / 4"]


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def call(words: Words) -> None:
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{words} failed:\n{result.stderr}")


def require_agreement(ours: Path, theirs: Path) -> None:
    """Looks at the first and last rows or slices. Peers add in other orders."""
    with h5py.File(ours) as one, h5py.File(theirs) as other:
        for part in np.s_[:64], np.s_[-64:]:
            np.testing.assert_allclose(one["u"][part], other["u"][part], rtol=1e-5, atol=1e-6)


class Bench:
    def __init__(self, arguments: argparse.Namespace, disk: Path, memory: Path) -> None:
        self.arguments, self.disk, self.memory = arguments, disk, memory
        self.program = Path(shutil.which(arguments.chunkrun) or arguments.chunkrun).resolve()
        self.side = round(math.sqrt(arguments.mebibytes * 2**18) / 256) * 256
        self.start_up = self.seconds([self.program, "devices"])

    def seconds(self, words: Words, output: Path | None = None, repeats: int = 0) -> float:
        times = []
        for _ in range(repeats or self.arguments.repeats):
            if output:
                remove(output)
                os.sync()
            start = time.perf_counter()
            call(words)
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def chunkrun(self, *words: str | Path) -> Words:
        quiet = [] if words[0] == "stats" else ["--quiet"]
        return [self.program, *words, "--devices", self.arguments.devices, *quiet]

    def job(self, source: Path, target: Path, *options: str) -> float:
        """With three repeats, the run that compiles is not the median."""
        return self.seconds(self.chunkrun("run", source, "-o", target, *options), target)

    def copy(self, folder: Path) -> tuple[str, float]:
        """Tries each way once, and then times the fastest."""
        target = folder / "copy"
        ways = [(CORES, "buffered")]
        ways += [(CORES, "mapped")] if folder == self.memory else [(16, "direct")]
        ways += [(1, "buffered")] if folder == self.memory else []
        tool = self.program.with_name("copy_file")
        commands: dict[str, Words] = {
            f"a {way} copy on {threads} threads": [tool, str(threads), self.plain, target, way]
            for threads, way in ways
        }
        best = min(commands, key=lambda name: self.seconds(commands[name], target, repeats=1))
        seconds = self.seconds(commands[best], target)
        remove(target)
        return best, seconds

    def peers(self, job: str, source: Path, target: Path | None = None) -> list[tuple[str, float]]:
        return [
            (
                peer.name,
                self.seconds(
                    [sys.executable, file_peers.__file__, job, peer.name, source, target or ""],
                    target,
                    repeats=1 if peer.is_slow else 0,
                ),
            )
            for peer in file_peers.installed(job)
        ]

    def report(self, job: str, seconds: float, others: list[tuple[str, float]]) -> None:
        net = seconds - self.start_up
        for name, theirs in others:
            figures = f"{theirs:.2f} | {seconds / theirs:.2f} | {net / theirs:.2f}"
            print(f"| {job} | {seconds:.2f} | {net:.2f} | {name} | {figures} |", flush=True)

    def generated(self, name: str, *options: str) -> Path:
        shape = ["--shape", str(self.side)]
        call(self.chunkrun("generate", "-o", self.disk / name, *shape, *TERRAIN, *options))
        return self.disk / name

    @cached_property
    def plain(self) -> Path:
        return self.generated("plain.h5")


def time_stats(bench: Bench) -> None:
    read: Words = [bench.program.with_name("copy_file"), str(CORES), bench.plain]
    others = [(f"pread on {CORES} threads", bench.seconds(read))]
    seconds = bench.seconds(bench.chunkrun("stats", bench.plain))
    bench.report("stats", seconds, others + bench.peers("stats", bench.plain))


def time_steps(bench: Bench, folder: Path, place: str) -> None:
    target, heat = folder / "out.h5", ["--stencil", "heat"]
    one = bench.job(bench.plain, target, *heat)
    many = bench.job(bench.plain, target, *heat, "--steps", str(bench.arguments.steps))
    remove(target)
    bench.report(f"one step, {place}", one, [bench.copy(folder)])
    others = [("one step, net", one - bench.start_up)]
    bench.report(f"{bench.arguments.steps} steps, {place}", many, others)


def time_zstd(bench: Bench) -> None:
    source, target = bench.memory / "zstd.h5", bench.memory / "out.h5"
    call(bench.chunkrun("run", bench.plain, "-o", source, "--steps", "0", "--compress", "zstd"))
    seconds = bench.job(source, target, "--expr", MAX9, "--compress", "zstd")
    job = f"zstd to zstd, {source.stat().st_size >> 20} to {target.stat().st_size >> 20} MiB"
    others = []
    if file_peers.installed("zstd"):
        store, copy = bench.memory / "in.zarr", bench.memory / "out.zarr"
        file_peers.make_zarr(bench.plain, store)
        for name, theirs in bench.peers("zstd", store, copy):
            others.append((f"{name}, {mebibytes_in(copy)} MiB with no stencil", theirs))
    bench.report(job, seconds, others)


def mebibytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*")) >> 20


def time_zarr(bench: Bench, folder: Path, place: str) -> None:
    source, target = folder / "in.zarr", folder / "out.zarr"
    for codec in file_peers.ZARR_CODECS:
        file_peers.make_zarr3(bench.plain, source, codec)
        compress = ["--compress", "none" if codec == "plain" else "zstd"]
        seconds = bench.job(source, target, "--expr", MAX9, *compress)
        sizes = f"{mebibytes_in(source)} to {mebibytes_in(target)} MiB"
        bench.report(
            f"Zarr {place}, {codec}, {sizes}", seconds, bench.peers("zarr", source, target)
        )
        remove(source)
    remove(target)


def peak_mebibytes(words: Words) -> int:
    """A child's own count of its peak starts from its parent's, so this watches it."""
    peak = 0
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as job:
        while job.poll() is None:
            status = Path(f"/proc/{job.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmRSS:\s*(\d+)", status))])
            time.sleep(0.005)
    if job.returncode != 0:
        sys.exit(f"{words} failed")
    return peak >> 10


def measure_zarr_memory(bench: Bench) -> None:
    source, target = bench.memory / "in.zarr", bench.memory / "out.zarr"
    for codec in ("zstd", "none"):
        for rows in (bench.side, 10 * bench.side):
            shape, compress = f"{rows}x{bench.side}", ["--compress", codec]
            call(bench.chunkrun("generate", "-o", source, "--shape", shape, *TERRAIN, *compress))
            words = bench.chunkrun("run", source, "-o", target, "--expr", MAX9, *compress)
            # The first run compiles.
            if rows == bench.side:
                call(words)
                remove(target)
            print(f"{shape}, {codec}: {peak_mebibytes(words)} MiB at most", flush=True)
            remove(source)
            remove(target)


def time_gzip(bench: Bench) -> None:
    gzip = ["--compress", f"gzip:{file_peers.GZIP_LEVEL}"]
    source = bench.generated("gzip.h5", *gzip)
    ours, theirs = bench.disk / "out.h5", bench.disk / "peer.h5"
    seconds = bench.job(source, ours, "--stencil", "mean5", *gzip)
    bench.report("gzip to gzip", seconds, bench.peers("gzip", source, theirs))
    require_agreement(ours, theirs)


def time_slices(bench: Bench) -> None:
    count, rows, cols = map(int, bench.arguments.slices.split("x"))
    cells = np.random.default_rng(1).random((count, rows, cols), np.float32)
    side = round(math.sqrt(cells.size))
    stack, grid, series, ours, theirs = (
        bench.memory / f"{name}.h5" for name in ["stack", "grid", "series", "out", "peer"]
    )
    with h5py.File(stack, "w") as file:
        file["u"] = cells
    with h5py.File(grid, "w") as file:
        file["u"] = np.resize(cells, (side, side))
    one_grid = bench.job(grid, ours, "--expr", MEAN9) - bench.start_up
    seconds = bench.job(stack, ours, "--expr", MEAN9)
    others = [("one grid, net", one_grid), *bench.peers("slices", stack, theirs)]
    bench.report(f"a 3x3 mean of {count} slices of {rows}x{cols}", seconds, others)
    require_agreement(ours, theirs)
    with h5py.File(series, "w") as file:
        file.create_dataset("u", data=cells, chunks=(count, 8, 8), shuffle=True, compression="lzf")
    budget = ["--host-memory", str(max(cells.nbytes // 4, 16 << 20))]
    free = bench.job(series, ours, "--expr", MEAN9) - bench.start_up
    seconds = bench.job(series, ours, "--expr", MEAN9, *budget)
    bench.report("the same chunked along time, in a small budget", seconds, [("any, net", free)])


GROUPS: dict[str, Callable[[Bench], None]] = {
    "stats": time_stats,
    "disk": lambda bench: time_steps(bench, bench.disk, "to disk"),
    "memory": lambda bench: time_steps(bench, bench.memory, "to /dev/shm"),
    "zstd": time_zstd,
    "zarr": lambda bench: time_zarr(bench, bench.memory, "in /dev/shm"),
    "zarr-disk": lambda bench: time_zarr(bench, bench.disk, "on disk"),
    "zarr-memory": measure_zarr_memory,
    "gzip": time_gzip,
    "slices": time_slices,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    parser.add_argument("--chunkrun", default="build/chunkrun", help="with copy_file beside it")
    parser.add_argument("--mebibytes", type=int, default=4096, help="the grid's size")
    parser.add_argument("--steps", type=int, default=1000, help="of the long job")
    parser.add_argument("--slices", default="3650x180x360", help="their count, rows and columns")
    parser.add_argument("--folder", default="/var/tmp", help="on a disk")
    parser.add_argument("--devices", default="auto", help="as for chunkrun")
    parser.add_argument("--repeats", type=int, default=3, help="of which the median counts")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(dir=arguments.folder) as disk,
        tempfile.TemporaryDirectory(dir="/dev/shm") as memory,
    ):
        bench = Bench(arguments, Path(disk), Path(memory))
        print(f"{bench.side} x {bench.side}. `chunkrun devices` takes {bench.start_up:.2f} s.\n")
        print("| job | seconds | net | beside | seconds | ratio | net ratio |\n" + "|---" * 7 + "|")
        for group in arguments.only:
            GROUPS[group](bench)
            for file in bench.memory.iterdir():
                remove(file)


if __name__ == "__main__":
    main()
