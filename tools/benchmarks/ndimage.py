#!/usr/bin/env python3
"""Measures chunkrun.ndimage beside scipy.ndimage, from array to array.

    tools/benchmarks/ndimage.py
    tools/benchmarks/ndimage.py --size 2048 --types uint8 float64 --only median

The cells are uniform noise. SciPy's slow rank filters get a strip of the rows, and its time is
scaled to the whole. A line is printed as soon as it is measured. The exit status is 1 if any
answer disagreed.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import chunkrun.ndimage
import numpy as np
import scipy.ndimage

REPEATS = 3
TOLERANCES = {"float32": 1e-3, "float64": 1e-9}
SIDES = (3, 5, 15, 31)
# How many cells, over all its windows, SciPy is given to rank.
MOST_RANKED_CELLS = 4e8


@dataclass(frozen=True)
class Case:
    function: str
    label: str
    arguments: tuple[Any, ...] = ()
    ranked_side: int = 0

    def apply(self, module: Any, cells: Any) -> Any:
        return getattr(module, self.function)(cells, *self.arguments)


def cases() -> Iterator[Case]:
    for function in ("correlate", "convolve"):
        for side in (3, 5):
            weights = np.random.default_rng(side).random((side, side))
            yield Case(function, f"{side}x{side}", (weights / weights.sum(),))
            yield Case(function, f"{side}x{side}, both signs", (weights - weights.mean(),))
    for function in ("uniform_filter", "minimum_filter", "maximum_filter"):
        yield from (Case(function, f"size {side}", (side,)) for side in SIDES)
    yield from (Case("gaussian_filter", f"sigma {sigma}", (sigma,)) for sigma in (2, 30))
    yield from (Case("median_filter", f"size {side}", (side,), side) for side in SIDES)
    yield from (Case("percentile_filter", f"20, size {side}", (20, side), side) for side in SIDES)
    yield from (Case(function, "") for function in ("sobel", "laplace"))


def timed(work: Callable[[], Any], clock: Callable[[], float]) -> tuple[float, Any]:
    seconds = []
    for _ in range(REPEATS):
        start = clock()
        result = work()
        seconds.append(clock() - start)
    return statistics.median(seconds), result


def measure(case: Case, cells: Any, clock: Callable[[], float]) -> bool:
    """Prints the times, and returns whether the answers agree."""
    rows = len(cells)
    if case.ranked_side:
        rows = min(rows, int(MOST_RANKED_CELLS / (rows * case.ranked_side**2)))
    # The first run compiles and touches new memory, and does not count.
    case.apply(chunkrun.ndimage, cells[:rows])
    own, got = timed(partial(case.apply, chunkrun.ndimage, cells), clock)
    peer, expected = timed(partial(case.apply, scipy.ndimage, cells[:rows]), clock)
    peer *= len(cells) / rows
    compared = slice(rows if rows == len(cells) else rows - case.ranked_side)
    tolerance = TOLERANCES.get(cells.dtype.name, 0)
    agrees = np.allclose(got[compared], expected[compared], rtol=0, atol=tolerance)
    print(
        f"{cells.dtype.name:8}{case.function:18}{case.label:18}{own:9.3f}{peer:9.3f}"
        f"{peer / own:7.1f}{'' if agrees else '  DISAGREES'}",
        flush=True,
    )
    return bool(agrees)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--size", type=int, default=8192)
    parser.add_argument("--types", nargs="+", default=["float32"])
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the cases' names")
    parser.add_argument("--cpu-time", action="store_true", help="count all threads' CPU time")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    print(f"{'seconds':44}{'chunkrun':>9}{'SciPy':>9}{'ratio':>7}")
    agreements = []
    for name in options.types:
        cells = (256 * np.random.default_rng(1).random((options.size, options.size))).astype(name)
        agreements += [
            measure(case, cells, clock)
            for case in cases()
            if any(part in f"{case.function} {case.label}" for part in options.only)
        ]
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
