#!/usr/bin/env python3
"""Measures simulations, totals, records, large windows and volumes, each beside its peers.

    tools/benchmarks/language.py gpu --only simulations overheads
    tools/benchmarks/language.py cpu --only windows

Speeds are of compute alone, on resident float32 noise. Each peer is first checked against chunkrun
on a small grid. A line is printed as soon as it is measured. The exit status is 1 if anything
failed or disagreed.
"""

import argparse
import json
import multiprocessing
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import filters
import numpy as np
import scheme_peers
from filters import FILTERS, Filter
from gpu_peers import ROWS_A_THREAD
from peer import Fields, Peer, Settings
from peers import REPEATS, TOLERANCE, read_grids, write_grids
from schemes import SCHEMES, Scheme
from volume_schemes import VOLUME_SCHEMES

RELEASED = Path(__file__).resolve().parents[2] / "tests/released/stencils"
SCHEME_CHECK = Settings(size=160, steps=10, budget=0)
VOLUME_CHECK = Settings(size=72, steps=6, budget=0)
FILTER_CHECK = Settings(size=1024, steps=1, budget=0)
RECORD_EVERY = 16
# A peer's speed does not depend on the count, and each of its steps takes milliseconds.
PEER_VOLUME_STEPS = 24
CACHES = ["CHUNKRUN_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"]
MakePeer = Callable[[Any, Settings], Peer]


def check_and_time(
    make: MakePeer, work: Scheme | Filter, small: Settings, expected: Fields, large: Settings
) -> tuple[str, float, float]:
    """Gives the peer's name, its speed, and its largest error as a share of a field's range."""
    peer = make(work, small)
    got = peer.unload(peer.advance(peer.load(work.start(small.size)), small.steps))
    errors = [abs(got[name] - cells).max() / abs(cells).max() for name, cells in expected.items()]
    peer = make(work, large)
    first_fields = work.start(large.size)
    cells = next(iter(first_fields.values())).size
    state = peer.load(first_fields)
    seconds = []
    # The first run compiles, and does not count.
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        state = peer.advance(state, large.steps)
        seconds.append(time.perf_counter() - start)
    rate = cells * large.steps / statistics.median(seconds[1:])
    return peer.name, rate, float(np.max(errors))


def with_plain_errors(work: Callable[[], Any]) -> Any:
    """Some libraries' exceptions cannot be sent to another process."""
    try:
        return work()
    except ImportError:
        raise
    except Exception as error:
        raise RuntimeError(f"{type(error).__name__}: {error}") from None


class Workers:
    """A process for each library, so that it starts once, and a crash takes no other with it."""

    def __init__(self) -> None:
        self.running: dict[str, tuple[ProcessPoolExecutor, int]] = {}

    def call(self, library: str, work: Callable[[], Any], seconds: float) -> Any:
        if library not in self.running:
            pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            self.running[library] = pool, pool.submit(os.getpid).result()
        pool, process = self.running[library]
        try:
            return pool.submit(with_plain_errors, work).result(seconds)
        except (TimeoutError, RuntimeError) as error:
            # A fault on the GPU would spoil all that this process did later.
            if not isinstance(error, BrokenExecutor):
                os.kill(process, signal.SIGKILL)
            del self.running[library]
            raise

    def close(self) -> None:
        for pool, _ in self.running.values():
            pool.shutdown()


def noisy_start(scheme: Scheme, text: str) -> str:
    """A built-in starts nearly at rest, where chunkrun would skip most of the peers' work."""
    for name, (low, high) in (scheme.state | scheme.medium).items():
        start = f"init {name} = {low} + {high - low} * random()"
        text, count = re.subn(rf"\binit {name} = [^;\n]*", start, text)
        text += "" if count else f"{start}\n"
    return text


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.command = os.path.abspath(shutil.which(arguments.chunkrun) or arguments.chunkrun)
        self.devices: str = arguments.devices
        self.folder = folder
        self.size: int = arguments.size or (8192 if self.devices == "gpu" else 4096)
        self.steps: int = arguments.steps or (96 if self.devices == "gpu" else 16)
        self.volume_size: int = arguments.size or (1024 if self.devices == "gpu" else 256)
        self.kernel = ["--kernel", arguments.kernel]
        self.libraries: list[str] | None = arguments.peers
        self.patience: float = arguments.patience
        self.start = time.perf_counter()
        self.deadline: float = self.start + arguments.seconds
        self.workers = Workers()
        self.benches: dict[tuple[str, ...], Any] = {}
        self.environment = dict(os.environ)
        self.has_failed = False

    def seconds_allowed(self) -> float:
        if (left := self.deadline - time.perf_counter()) <= 0:
            raise TimeoutError("no time is left")
        return min(self.patience, left)

    def say(self, label: str, text: str) -> None:
        print(f"{time.perf_counter() - self.start:4.0f} s  {label:34}{text}", flush=True)

    def say_rate(self, label: str, rate: float, remark: str) -> None:
        self.say(f"  {label}", f"{rate / 1e9:8.4g} GCells/s  {remark}")

    @contextmanager
    def surviving(self, label: str) -> Iterator[None]:
        try:
            yield
        except ImportError as error:
            self.say(f"  {label}", f"is left out: {error}")
        except Exception as error:
            self.has_failed = True
            self.say(f"  {label}", f"failed: {type(error).__name__}: {str(error)[:600]}")

    def call(self, *words: str) -> str:
        done = subprocess.run(
            [self.command, *words],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=self.seconds_allowed(),
        )
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
        return done.stdout

    def report(self, *words: str) -> Any:
        return json.loads(self.call(*words, "--devices", self.devices, "--json", "--quiet"))

    def resident(
        self, label: str, steps: int, *words: str, beside: float = 0, axes: int = 2
    ) -> float:
        """`beside` is the speed to compare with."""
        side = self.size if axes == 2 else self.volume_size
        size = "x".join([str(side)] * axes)
        words = ("bench", "--only", "resident", "--size", size, "--steps", str(steps), *words)
        if words not in self.benches:
            self.benches[words] = self.report(*words)
        report = self.benches[words]
        rate, plan = float(report["cells_per_second"]), report["plan"]
        remark = f"{rate / report['roofline_cells_per_second']:.2f} x roofline, "
        remark += f"{plan['kernel']}, {plan['fused']} a launch"
        if report["device"]["cells_computed"] < side**axes * steps:
            remark += ", with some tiles asleep"
        self.say_rate(label, rate, (f"lead {beside / rate:.2f} x, " if beside else "") + remark)
        return rate

    def result(self, start: Fields, names: Sequence[str], *words: str) -> tuple[Fields, float]:
        """Gives the seconds of the whole process too."""
        write_grids(self.folder / "in.h5", start)
        files = [f"{name}=in.h5:/{name}" for name in start]
        files += [word for name in names for word in ("-o", f"{name}=out.h5")]
        began = time.perf_counter()
        self.report("run", *files, "--force", *words)
        seconds = time.perf_counter() - began
        return read_grids(self.folder / "out.h5"), seconds

    def compare(
        self, peers: Mapping[str, Sequence[MakePeer]], ours: float, *arguments: Any
    ) -> None:
        """`arguments` are those of check_and_time, after the peer."""
        for library, makers in peers.items():
            for make in makers if self.libraries is None or library in self.libraries else []:
                with self.surviving(make.__name__):
                    work = partial(check_and_time, make, *arguments)
                    name, rate, error = self.workers.call(library, work, self.seconds_allowed())
                    verdict = "agrees to" if error <= TOLERANCE else "DIFFERS by"
                    self.has_failed |= not error <= TOLERANCE
                    self.say_rate(name, rate, f"lead {ours / rate:.2f} x, {verdict} {error:.1g}")

    def stencil_of(self, scheme: Scheme) -> list[str]:
        return ["--expr", noisy_start(scheme, self.call("stencils", scheme.name))]

    def simulation(self, scheme: Scheme) -> None:
        stencil = [*self.stencil_of(scheme), *scheme.options, *self.kernel]
        ours = self.resident("chunkrun", self.steps, *stencil)
        if scheme.released:
            with self.surviving(scheme.released):
                self.released_file(RELEASED / f"{scheme.released}.stencil", ours)
        job = ["--stencil", scheme.name, *scheme.options, "--steps", str(SCHEME_CHECK.steps)]
        expected, _ = self.result(scheme.start(SCHEME_CHECK.size), list(scheme.state), *job)
        large = Settings(self.size, self.steps, 0)
        peers = scheme_peers.peers_of(scheme, self.devices)
        self.compare(peers, ours, scheme, SCHEME_CHECK, expected, large)

    def volume(self, scheme: Scheme) -> None:
        """`bench` fills every input with noise, so no tile sleeps."""
        stencil = ["--expr", scheme.text] if scheme.text else ["--stencil", scheme.name]
        stencil += scheme.options
        ours = self.resident("chunkrun", self.steps, *stencil, *self.kernel, axes=3)
        job = [*stencil, "--steps", str(VOLUME_CHECK.steps)]
        expected, _ = self.result(scheme.start(VOLUME_CHECK.size), ["u"], *job)
        peers = scheme_peers.peers_of(scheme, self.devices)
        large = Settings(self.volume_size, min(self.steps, PEER_VOLUME_STEPS), 0)
        self.compare(peers, ours, scheme, VOLUME_CHECK, expected, large)

    def released_file(self, path: Path, beside: float = 0) -> None:
        self.resident(path.name, self.steps, "--stencil", str(path), beside=beside)

    def released(self) -> None:
        for path in sorted(RELEASED.glob("*.stencil")):
            self.released_file(path)

    def adaptive(self) -> None:
        scheme = SCHEMES["shallow-water"]
        stencil = self.stencil_of(scheme)
        one_step = [*stencil, *scheme.options, "--kernel", "general"]
        fixed = self.resident("fixed steps, one a launch", self.steps, *one_step)
        fitted = self.resident("fitted steps", self.steps, *stencil)
        self.say("  fitted steps", f"keep {fitted / fixed:.0%}")

    def record(self, scheme: Scheme, name: str) -> None:
        """Only `run` saves records, so it takes enough steps to outweigh its start."""
        stencil = [*self.stencil_of(scheme), *scheme.options, *self.kernel]
        plain = self.resident("no record", self.steps, *stencil)
        steps = RECORD_EVERY * max(2, round(plain / self.size**2 / RECORD_EVERY))
        job = ["run", *stencil, "--size", str(self.size), "--steps", str(steps), "--force"]
        job += ["--record-every", str(RECORD_EVERY), "-o", f"{name}=record.h5"]
        # The first run compiles, and does not count.
        seconds = [self.report(*job)["stepping_seconds"] for _ in range(2)][-1]
        rate = self.size**2 * steps / seconds
        self.say_rate(f"{name} every {RECORD_EVERY} steps", rate, f"keeps {rate / plain:.0%}")

    def window(self, work: Filter) -> None:
        start, stencil = work.start(FILTER_CHECK.size), ["--expr", work.text]
        with self.empty_caches():
            _, first = self.result(start, ["u"], *stencil)
            expected, second = self.result(start, ["u"], *stencil)
            self.say("  first and second run", f"{first:8.2f} and {second:.2f} s")
            # One step on a GPU is too short to time.
            large = Settings(self.size, 16 if self.devices == "gpu" else 1, 0)
            ours = self.resident("chunkrun", large.steps, *stencil)
        self.compare(
            filters.peers_of(work, self.devices), ours, work, FILTER_CHECK, expected, large
        )

    @contextmanager
    def empty_caches(self) -> Iterator[None]:
        self.environment |= {name: tempfile.mkdtemp(dir=self.folder) for name in CACHES}
        try:
            yield
        finally:
            self.environment = dict(os.environ)


GROUPS: dict[str, dict[str, Callable[[Bench], None]]] = {
    "simulations": {name: partial(Bench.simulation, scheme=SCHEMES[name]) for name in SCHEMES},
    "overheads": {
        "adaptive": Bench.adaptive,
        "record-mass": partial(Bench.record, scheme=SCHEMES["shallow-water"], name="mass"),
        "record-energy": partial(Bench.record, scheme=SCHEMES["maxwell"], name="energy"),
    },
    "windows": {name: partial(Bench.window, work=FILTERS[name]) for name in FILTERS},
    "volumes": {name: partial(Bench.volume, scheme=each) for name, each in VOLUME_SCHEMES.items()},
    "files": {"released": Bench.released},
}
ROWS = {name: row for group in GROUPS.values() for name, row in group.items()}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("devices", choices=["gpu", "cpu"])
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*GROUPS, *ROWS],
        default=list(GROUPS),
        metavar="NAME",
        help="groups or rows, in the order to take them: %(choices)s",
    )
    libraries = ["cupy", "torch", "jax", "numpy", "scipy"]
    parser.add_argument("--peers", nargs="*", choices=libraries, help="(default: all)")
    parser.add_argument(
        "--size",
        type=int,
        help="the grid's side (default: 8192 and a volume's 1024, or 4096 and 256 on a CPU)",
    )
    parser.add_argument("--steps", type=int, help="of a simulation (default: 96, or 16 on a CPU)")
    parser.add_argument("--kernel", default="auto", help="chunkrun's, for the simulations")
    parser.add_argument("--seconds", type=float, default=3600, help="stops after this long in all")
    parser.add_argument("--patience", type=float, default=120, help="the seconds for one line")
    parser.add_argument("--chunkrun", default="build/chunkrun", help="the command to measure")
    arguments = parser.parse_args()
    # The CUDA kernels index with 32 bits.
    if arguments.size and (arguments.size % ROWS_A_THREAD != 0 or arguments.size > 32768):
        parser.error(f"--size must be a multiple of {ROWS_A_THREAD}, and at most 32768")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        plan = bench.call("plan", "--size", "8", "--stencil", "mean5", "--devices", bench.devices)
        device = re.findall(r"device: +(.*?), within", plan)
        print(
            f"Sides of {bench.size}, or {bench.volume_size} in a volume, on {', '.join(device)}",
            flush=True,
        )
        for name in (row for chosen in arguments.only for row in GROUPS.get(chosen, [chosen])):
            bench.say(name, "")
            with bench.surviving("chunkrun"):
                ROWS[name](bench)
        bench.workers.close()
    return int(bench.has_failed)


if __name__ == "__main__":
    sys.exit(main())
