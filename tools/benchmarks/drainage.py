#!/usr/bin/env python3
"""Measures `drain` from file to file against pyflwdir and overflow-hydro, and on hard shapes.

    tools/benchmarks/drainage.py build/chunkrun --folder FOLDER_ON_A_DISK
    tools/benchmarks/drainage.py build/chunkrun --folder /dev/shm --size 32768 --cores 16 \\
        --host-memory 2GiB --format h5 --peers --others

It needs idle cores. GeoTIFF, which the peers read, needs GDAL's Python bindings. A peer that is not
installed is passed over. overflow-hydro needs a later GDAL than Debian 12's, such as conda-forge's.
The peers are compiled on a small grid first. pyflwdir works in memory, and its time leaves out the
files. overflow-hydro's leaves out the basins, for which it needs points. chunkrun's includes
starting, and syncing all four outputs. The exit status is 1 if a peer's fill differs.
"""

import argparse
import importlib.util
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

PRODUCTS = ["filled", "direction", "accumulation", "basins"]
HILLS = "1500 + 1400 * noise"
# A valley 16 cells wide runs from side to side, down the whole grid. Its mouth is at the top left.
VALLEY = """
let bend = floor(row / 32)
let along = bend % 2 == 0 ? col : cols - 1 - col
let is_floor = row % 32 < 16 || along >= cols - 32
let is_inside = row > 0 && row < rows - 1 && col < cols - 1 && (col > 0 || row < 16)
z = is_floor && is_inside ? {slope} * (bend * cols + along) : 1e9
"""
# Each has a title, a formula, and its share of the hills' cells.
OTHERS = {
    "valley": ("winding valley", VALLEY.format(slope=1), 1.0),
    "lake": ("winding lake", VALLEY.format(slope=-1), 1.0),
    "tenth": ("a tenth of the cells", HILLS, 0.1),
}


def busy_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def remove(pattern: str) -> None:
    for path in Path().glob(pattern):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def load_gdal() -> Any:
    from osgeo import gdal

    gdal.UseExceptions()
    return gdal


def seconds_of(work: Callable[[], object]) -> tuple[float, float]:
    """On the clock, and on the processors."""
    remove("out-*")
    os.sync()
    start, busy = time.perf_counter(), busy_seconds()
    work()
    return time.perf_counter() - start, busy_seconds() - busy


def cells_of(file: str) -> Any:
    return load_gdal().Open(file).ReadAsArray()


def with_pyflwdir(file: str) -> Callable[[], Callable[[], Any]]:
    import pyflwdir

    heights = cells_of(file)

    def work() -> Callable[[], Any]:
        filled, directions = pyflwdir.dem.fill_depressions(heights, nodata=-9999)
        flow = pyflwdir.from_array(directions, ftype="d8", check_ftype=False)
        flow.upstream_area()
        flow.basins()
        return lambda: filled

    return work


def with_overflow(file: str) -> Callable[[], Callable[[], Any]]:
    import overflow

    # Its default, unless that would leave the code which joins chunks uncompiled.
    chunk = min(2048, load_gdal().Open(file).RasterXSize // 2)

    def work() -> Callable[[], Any]:
        overflow.fill(file, "out-filled.tif", chunk_size=chunk, working_dir=".")
        overflow.flow_direction("out-filled.tif", "out-d8.tif", chunk_size=chunk, working_dir=".")
        overflow.accumulation("out-d8.tif", "out-area.tif", chunk_size=chunk)
        return partial(cells_of, "out-filled.tif")

    return work


# Each prepares its work on a file. That returns a way to get its filled heights.
PEERS = {"pyflwdir": with_pyflwdir, "overflow": with_overflow}


class Benchmark:
    def __init__(self, chunkrun: Path, extension: str, repeats: int, options: list[str]) -> None:
        self.chunkrun = str(chunkrun.resolve())
        self.extension = extension
        self.repeats = repeats
        self.options = options

    def make(self, name: str, side: int, text: str) -> None:
        remove(f"{name}.*")
        noise = ["--noise", "fractal"] if "noise" in text else []
        grid = ["--shape", str(side), "--cell-size", "30", "--expr", text, *noise]
        file = "made.tif" if self.extension == "tif" else f"{name}.{self.extension}"
        subprocess.run([self.chunkrun, "generate", "-o", f"z={file}", *grid, "--quiet"], check=True)
        if self.extension == "tif":
            options = "-a_srs EPSG:32632 -a_nodata -9999 -co TILED=YES"
            load_gdal().Translate(f"{name}.tif", file, options=options)
            remove(file)

    def drain(self, title: str, side: int, products: list[str] = PRODUCTS) -> float:
        """Returns the seconds for each cell of the grid that was made as `dem`."""
        command = [self.chunkrun, "drain", f"dem.{self.extension}", "--quiet", *self.options]
        for name in products:
            command += ["-o", f"{name}=out-{name}.{self.extension}"]
        work = partial(subprocess.run, command, check=True)
        return show(title, side, min(seconds_of(work) for _ in range(self.repeats)))

    def compare(self, name: str, side: int, ours: float, filled: Any) -> bool:
        PEERS[name]("small.tif")()
        work, results = PEERS[name]("dem.tif"), []
        theirs = show(name, side, seconds_of(lambda: results.append(work())))
        gap = float(np.abs(results[0]() - filled).max())
        print(f"  takes {theirs / ours:.1f} times as long. Its fill differs by {gap:.2g} at most.")
        # pyflwdir adds depths to heights, which rounds.
        return gap <= 1e-3


def show(title: str, side: int, times: tuple[float, float]) -> float:
    seconds, busy = times
    rate = side**2 / seconds / 1e6
    print(
        f"{title:24} {seconds:7.2f} s, with {busy:7.2f} s on the processors, {rate:6.1f} MCells/s"
    )
    return seconds / side**2


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("chunkrun", type=Path, help="the binary")
    parser.add_argument("--folder", type=Path, help="where the files go")
    parser.add_argument("--size", type=int, default=8192, help="the grid's side")
    parser.add_argument("--cores", type=int, default=2, help="how many to use")
    parser.add_argument("--host-memory", default="50%", help="chunkrun's budget")
    parser.add_argument("--repeats", type=int, default=3, help="chunkrun's best of these counts")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--others", nargs="*", choices=OTHERS, default=list(OTHERS), help="grids")
    parser.add_argument("--format", choices=["tif", "h5", "zarr"], default="tif")
    arguments = parser.parse_args()
    peers = [name for name in arguments.peers if importlib.util.find_spec(name)]
    if peers and arguments.format != "tif":
        parser.error("the peers need --format tif. Give --peers with no names to leave them out.")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    side = arguments.size
    options = ["--host-memory", arguments.host_memory, "--scratch", "."]
    benchmark = Benchmark(arguments.chunkrun, arguments.format, arguments.repeats, options)
    with tempfile.TemporaryDirectory(dir=arguments.folder and arguments.folder.resolve()) as folder:
        os.chdir(folder)
        benchmark.make("dem", side, HILLS)
        benchmark.drain("chunkrun, the fill alone", side, ["filled"])
        ours = benchmark.drain("chunkrun", side)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        print(f"  held {peak / 1024:.0f} MiB at most.")
        if peers:
            benchmark.make("small", 1100, HILLS)
        filled = cells_of("out-filled.tif") if peers else None
        agreements = [benchmark.compare(name, side, ours, filled) for name in peers]
        for title, text, share_of_cells in map(OTHERS.__getitem__, arguments.others):
            length = int(side * share_of_cells**0.5)
            benchmark.make("dem", length, text)
            share = benchmark.drain(title, length) / ours
            print(f"  takes {share:.2f} times as long for each cell.")
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
