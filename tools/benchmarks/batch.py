#!/usr/bin/env python3
"""Measures what checkpoints and an unwatched --share cost a job's speed.

The same job runs plain, with --share, and with checkpoints at an interval of ten times what one
takes to write. The three take turns, so that a machine's drift falls on all alike. Times are those
of the steps, which include every checkpoint. The table goes to stderr and the JSON to stdout.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

INTERVAL_IN_WRITES = 10


@dataclass(frozen=True)
class Job:
    chunkrun: str
    folder: Path
    options: list[str]

    def call(self, *words: str) -> str:
        return subprocess.run(
            [self.chunkrun, *words], cwd=self.folder, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def run(self, steps: int, *words: str) -> Any:
        shutil.rmtree(self.folder / "saves", ignore_errors=True)
        os.sync()
        command = ["run", "in.h5", "-o", "out.h5", "--stencil", "mean5", "--steps", str(steps)]
        command += ["--force", "--quiet", "--json", *self.options, *words]
        return json.loads(self.call(*command))


def steps_for(job: Job, seconds: float) -> int:
    steps = 64
    while (taken := job.run(steps)["stepping_seconds"]) < seconds / 10:
        steps *= 4
    return int(steps * seconds / taken)


def seconds_per_checkpoint(report: Any) -> float:
    return float(report["checkpoints"]["seconds"] / report["checkpoints"]["written"])


def measure(job: Job, seconds: float, repeats: int) -> dict[str, Any]:
    steps = steps_for(job, seconds)
    saving = ["--checkpoint", "saves", "--checkpoint-every"]
    write_seconds = seconds_per_checkpoint(job.run(steps, *saving, str(max(1, steps // 4))))
    interval = INTERVAL_IN_WRITES * write_seconds
    variants = {
        "plain": [],
        "shared": ["--share", f"benchmark-{os.getpid()}"],
        "checkpoints": [*saving, f"{interval:.3f}s"],
    }
    reports: dict[str, list[Any]] = {name: [] for name in variants}
    for _ in range(repeats):
        for name, words in variants.items():
            reports[name].append(job.run(steps, *words))
    times = {name: [run["stepping_seconds"] for run in runs] for name, runs in reports.items()}
    plain = statistics.median(times["plain"])
    return {
        "device": reports["plain"][0]["devices"][0]["name"],
        "shape": reports["plain"][0]["shape"],
        "steps": steps,
        "interval_seconds": interval,
        "write_seconds": statistics.median(map(seconds_per_checkpoint, reports["checkpoints"])),
        "checkpoints_written": [run["checkpoints"]["written"] for run in reports["checkpoints"]],
        "seconds": times,
        "cost": {name: statistics.median(runs) / plain - 1 for name, runs in times.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunkrun", default="build/chunkrun", help="the binary to measure")
    parser.add_argument("--shape", default="4096x4096", help="of the float32 grid")
    parser.add_argument("--seconds", type=float, default=20, help="about how long each run takes")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", help="where the files go (default: a temporary folder)")
    parser.add_argument("options", nargs="*", help="for each run, after --")
    arguments = parser.parse_args()
    binary = os.path.abspath(shutil.which(arguments.chunkrun) or arguments.chunkrun)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        job = Job(binary, Path(folder), arguments.options)
        job.call("generate", "-o", "in.h5", "--shape", arguments.shape, "--noise", "uniform")
        result = measure(job, arguments.seconds, arguments.repeats)
    for name, runs in result["seconds"].items():
        print(
            f"{name:<12}{statistics.median(runs):7.2f} s ({min(runs):.2f} to {max(runs):.2f})"
            f"{result['cost'][name]:+8.1%}",
            file=sys.stderr,
        )
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
