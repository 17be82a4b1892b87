#!/usr/bin/env python3
"""Measures two MPI ranks of one core each against one such rank. The target is 85% of twice.

    tools/benchmarks/ranks.py build/chunkrun

It needs two idle cores. The exit status is 1 if the target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = 0.85
# PoCL would start a thread for each of the machine's cores. Its versions differ in the name.
ENVIRONMENT = {
    "POCL_MAX_PTHREAD_COUNT": "1",
    "POCL_CPU_MAX_CU_COUNT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def output_of(command: list[str], folder: Path) -> str:
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | ENVIRONMENT,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def stepping_seconds(chunkrun: str, folder: Path, ranks: int, steps: int) -> float:
    """From the first read to the last write. Starting MPI and compiling come before that."""
    launch = ["mpirun", "-n", str(ranks), "--oversubscribe", "--use-hwthread-cpus"]
    launch += ["--bind-to", "hwthread:overload-allowed"]
    job = [
        chunkrun,
        "run",
        "in.h5",
        "-o",
        f"out{ranks}.h5",
        "--stencil",
        "mean5",
        "--steps",
        str(steps),
    ]
    flags = ["--devices", "cpu", "--force", "--quiet", "--json"]
    return float(json.loads(output_of(launch + job + flags, folder))["stepping_seconds"])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("chunkrun", type=Path, help="the binary")
    parser.add_argument("--size", type=int, default=4096, help="the grid's side")
    parser.add_argument("--steps", type=int, default=2048)
    parser.add_argument("--repeats", type=int, default=3, help="the best of these counts")
    arguments = parser.parse_args()
    chunkrun = str(arguments.chunkrun.resolve())

    best = {1: float("inf"), 2: float("inf")}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shape = ["--shape", str(arguments.size), "--noise", "uniform", "--quiet"]
        output_of([chunkrun, "generate", "-o", "in.h5", *shape], folder)
        for _ in range(arguments.repeats):
            for ranks in best:
                best[ranks] = min(
                    best[ranks], stepping_seconds(chunkrun, folder, ranks, arguments.steps)
                )
        output_of([chunkrun, "diff", "out1.h5", "out2.h5"], folder)

    updates = arguments.size**2 * arguments.steps
    for ranks, seconds in best.items():
        print(f"ranks {ranks}: {seconds:6.2f} s, {updates / seconds / 1e9:.2f} GCells/s")
    share = best[1] / best[2] / 2
    print(
        f"Two ranks reach {share:.0%} of twice one, with the same bits. The target is {TARGET:.0%}."
    )
    return 0 if share >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
