"""The filters that pick a cell by its rank in the window."""

import dataclasses
import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chunkrun.ndimage._arguments import Array, Integers, Modes, Output, Request
from chunkrun.ndimage._program import Program, fits_float32, holds

Sides = tuple[int, ...]

_MOST_CELLS = 4096
_MOST_CELLS_IN_VOLUME = 729
# Up to here the engine has a sorting network for a median.
_MOST_SORTED = 81


def minimum_filter(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Array:
    """The least cell in a box whose sides are `size`, or where `footprint` is true.

    A window that holds a NaN gives NaN.
    """
    request = Request.checked(input, output, mode, cval, axes)
    return _extreme(request, "min", _window(request, size, footprint), origin)


def maximum_filter(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Array:
    """The greatest cell in a box whose sides are `size`, or where `footprint` is true.

    A window that holds a NaN gives NaN.
    """
    request = Request.checked(input, output, mode, cval, axes)
    return _extreme(request, "max", _window(request, size, footprint), origin)


def median_filter(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Array:
    """The median of a box whose sides are `size`, or of the cells where `footprint` is true.

    Of an even count, it is the greater of the middle two. A window that holds a NaN gives NaN.
    """
    request = Request.checked(input, output, mode, cval, axes)
    return _ranked(request, 50, _window(request, size, footprint), origin)


def percentile_filter(
    input: ArrayLike,
    percentile: float,
    size: Integers | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Array:
    """As `median_filter`, for a percentile from 0 to 100. A negative one counts from the top.

    The result is one of the cells, and is not interpolated.
    """
    share = percentile + 100.0 if percentile < 0 else percentile
    if not 0 <= share <= 100:
        raise RuntimeError(f"a percentile must be from -100 to 100, not {percentile}.")
    request = Request.checked(input, output, mode, cval, axes)
    return _ranked(request, share, _window(request, size, footprint), origin)


def _window(request: Request, size: Integers | None, footprint: ArrayLike | None) -> Array | Sides:
    """The footprint, or just its sides if it is a full box."""
    if footprint is None:
        if size is None:
            raise RuntimeError("give a size or a footprint.")
        return tuple(request.for_each_axis(size, "size"))
    if size is not None:
        warnings.warn("the size is not used, since there is a footprint.", stacklevel=3)
    cells = np.asarray(footprint, dtype=bool)
    return cells.shape if cells.size > 0 and cells.all() else cells


def _extreme(request: Request, name: str, window: Array | Sides, origin: Integers) -> Array:
    if isinstance(window, tuple):
        return _extreme_of_box(request, name, request.spans(window, origin))
    if not window.any():
        raise ValueError("the footprint has no cell that is true.")
    return _ranked(request, 0 if name == "min" else 100, window, origin)


def _extreme_of_box(request: Request, name: str, spans: dict[int, range]) -> Array:
    program = Program(request, spans)
    for axis, span in spans.items():
        program.add_stage(program.fold(name, axis, span))
    return _run(program, request)


def _ranked(request: Request, percentile: float, window: Array | Sides, origin: Integers) -> Array:
    is_box = isinstance(window, tuple)
    cells = np.broadcast_to(True, window) if isinstance(window, tuple) else window
    cells, all_spans = request.expanded(cells, origin, "the footprint")
    spans = {axis: span for axis, span in enumerate(all_spans) if len(span) > 1}
    count = cells.size if is_box else int(np.count_nonzero(cells))
    if count == 0:
        raise RuntimeError("the footprint has no cell that is true.")
    rank = min(int(float(count) * percentile / 100), count - 1)
    extreme = {0: "min", count - 1: "max"}.get(rank)
    if extreme and is_box:
        return _extreme_of_box(request, extreme, spans)

    request = dataclasses.replace(request, cval=_as_cell(request.cval, request.source.dtype))
    program = Program(request, spans)
    offsets = program.by_axis(spans, range(1))
    cells = program.on_grid(cells)
    whole = _box(*offsets) if is_box else None if program.is_volume else _disk(cells, *offsets)
    most = _MOST_CELLS_IN_VOLUME if program.is_volume and not extreme else _MOST_CELLS
    if count > most and not (extreme and whole):
        raise NotImplementedError(f"this window has {count} cells, and the most is {most}.")
    # So many infinities make the wanted cell the middle one.
    excess = count - 1 - 2 * rank
    can_be_sorted = count + abs(excess) <= _MOST_SORTED
    if extreme:
        program.add_stage(f"{extreme}({whole or _runs(cells, *offsets)})")
    elif whole and not (can_be_sorted and (excess == 0 or program.has_many_small_slices)):
        program.add_stage(f"percentile({whole}, {100 * rank / (count - 1)!r})")
    else:
        padding = (", -inf" if excess > 0 else ", inf") * abs(excess)
        program.add_stage(f"median({_runs(cells, *offsets)}{padding})")
    return _run(program, request)


def _box(*spans: range) -> str:
    return f"u[{','.join(f'{span[0]}..{span[-1]}' for span in spans)}]"


def _disk(cells: Array, down: range, across: range) -> str | None:
    """The footprint as one window, if it is a disk. Then its size needs no kernel of its own."""
    dy, dx = (np.arange(side) - side // 2 for side in cells.shape)
    squares = np.add.outer(dy**2, dx**2)
    radius = math.sqrt(squares[cells].max() + 0.5)
    side = 2 * int(radius) + 1
    if cells.shape != (side, side) or not np.array_equal(cells, squares <= radius**2):
        return None
    return f"u[{down[side // 2]},{across[side // 2]}][disk({radius!r})]"


def _runs(cells: Array, *spans: range) -> str:
    """The footprint as a fold's arguments."""
    windows = []
    for row in np.ndindex(cells.shape[:-1]):
        place = [span[at : at + 1] for span, at in zip(spans, row, strict=False)]
        ends = np.flatnonzero(np.diff(cells[row], prepend=False, append=False))
        windows += [_box(*place, spans[-1][a:b]) for a, b in ends.reshape(-1, 2)]
    return ", ".join(windows)


def _as_cell(cval: float, dtype: np.dtype[Any]) -> float:
    """SciPy gives the constant the input's type, unless it takes a box an axis at a time."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return float(dtype.type(cval))
    if not math.isfinite(cval):
        raise ValueError(f"cval is {cval}, which an input of type {dtype} cannot hold.")
    if dtype.itemsize == 8:
        # The largest int64 rounds up as a float, and must not wrap round.
        return float(int(cval))
    values = 256**dtype.itemsize
    least = -values // 2 if dtype.kind == "i" else 0
    return float((int(cval) - least) % values + least)


def _run(program: Program, request: Request) -> Array:
    """Every result is a cell or `cval`, so any type that holds those is exact."""
    source, target = request.source.dtype, request.target.dtype
    return program.run(
        in_float32=fits_float32(source, target) and holds(np.dtype(np.float32), request.cval),
        stays_in_range=np.can_cast(source, target) and holds(target, request.cval),
    )
