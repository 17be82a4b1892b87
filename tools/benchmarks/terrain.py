#!/usr/bin/env python3
"""Measures `terrain` from GeoTIFF to GeoTIFF against gdaldem's three calls.

    tools/benchmarks/terrain.py build/chunkrun --folder FOLDER_ON_A_DISK

It needs two idle cores, GDAL's programs and Python bindings, and 7 GiB of disk. The input is in
the page cache for both. chunkrun's time includes syncing its outputs, and gdaldem's does not.
The exit status is 1 if the results differ.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from osgeo import gdal

# In degrees, and in 255ths. gdaldem rounds the shade to a byte, and starts it from 1.
TOLERANCES = {"slope": 0.01, "aspect": 0.5, "hillshade": 1.5}
LAYOUTS = {
    "strips": [],
    "tiles": ["TILED=YES"],
    "deflate": ["TILED=YES", "COMPRESS=DEFLATE", "PREDICTOR=3", "NUM_THREADS=ALL_CPUS"],
}


def seconds_of(commands: list[list[str]], outputs: list[str]) -> tuple[float, float]:
    """On the clock, and on the processors."""
    for output in outputs:
        Path(output).unlink(missing_ok=True)
    os.sync()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command, check=True)
    seconds = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def largest_differences(side: int) -> dict[str, float]:
    """gdaldem leaves out the edges. Aspect means little on flats, so it counts above 1 degree."""
    files = {name: gdal.Open(f"{name}.tif") for name in TOLERANCES}
    their_files = {name: gdal.Open(f"gdal-{name}.tif") for name in TOLERANCES}
    largest = dict.fromkeys(TOLERANCES, 0.0)
    for top in range(1, side - 1, 1024):
        window = (1, top, side - 2, min(1024, side - 1 - top))
        ours = {name: file.ReadAsArray(*window) for name, file in files.items()}
        for name, file in their_files.items():
            gap = ours[name] - file.ReadAsArray(*window)
            if name == "aspect":
                gap = ((gap + 180) % 360 - 180)[ours["slope"] > 1]
            largest[name] = float(np.abs(gap).max(initial=largest[name]))
    return largest


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("chunkrun", type=Path, help="the binary")
    parser.add_argument("--folder", type=Path, help="where the files go")
    parser.add_argument("--size", type=int, default=16384, help="the grid's side")
    parser.add_argument("--layout", choices=LAYOUTS, default="strips", help="the input's")
    parser.add_argument("--repeats", type=int, default=3, help="the best of these counts")
    arguments = parser.parse_args()
    chunkrun = str(arguments.chunkrun.resolve())
    gdal.UseExceptions()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    # PoCL would start a thread for each of the machine's cores. Its versions differ in the name.
    os.environ |= {"POCL_MAX_PTHREAD_COUNT": "2", "POCL_CPU_MAX_CU_COUNT": "2"}

    ours = [chunkrun, "run", "dem.tif", "--stencil", "terrain", "--devices", "cpu", "--quiet"]
    ours += [word for name in TOLERANCES for word in ("-o", f"{name}={name}.tif")]
    theirs = [["gdaldem", name, "-q", "dem.tif", f"gdal-{name}.tif"] for name in TOLERANCES]
    jobs = {
        "chunkrun": ([ours], [f"{name}.tif" for name in TOLERANCES]),
        "gdaldem": (theirs, [command[-1] for command in theirs]),
    }
    with tempfile.TemporaryDirectory(dir=arguments.folder and arguments.folder.resolve()) as folder:
        os.chdir(folder)
        heights = ["--noise", "fractal", "--expr", "1500 + 1400 * noise", "--cell-size", "3"]
        made = ["-o", "z=made.tif", "--shape", str(arguments.size), "--units", "m", "--quiet"]
        subprocess.run([chunkrun, "generate", *made, *heights], check=True)
        layout = [word for option in LAYOUTS[arguments.layout] for word in ("-co", option)]
        place = ["-a_srs", "EPSG:32632", "-a_nodata", "-9999"]
        subprocess.run(["gdal_translate", "-q", *layout, *place, "made.tif", "dem.tif"], check=True)
        os.remove("made.tif")
        rounds = [
            {name: seconds_of(*job) for name, job in jobs.items()} for _ in range(arguments.repeats)
        ]
        differences = largest_differences(arguments.size)

    best = {name: min(times[name] for times in rounds) for name in jobs}
    for name, (seconds, busy) in best.items():
        print(f"{name:9} {seconds:6.2f} s, with {busy:6.2f} s on the processors")
    for name, difference in differences.items():
        print(f"{name:9} differs by {difference:.2g} at most. The limit is {TOLERANCES[name]}.")
    share = best["chunkrun"][0] / best["gdaldem"][0]
    print(f"chunkrun takes {share:.0%} of gdaldem's time.")
    agrees = all(difference <= TOLERANCES[name] for name, difference in differences.items())
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
