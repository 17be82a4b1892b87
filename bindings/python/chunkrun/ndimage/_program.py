"""Writes a filter as a stencil on one field, `u`, and runs it."""

import functools
import math
from collections.abc import Collection
from typing import Any

import numpy as np

from chunkrun._jobs import run
from chunkrun._places import share_cells
from chunkrun._stencil import Stencil
from chunkrun.ndimage._arguments import Array, Request

# A kernel takes no more arguments than this, so further params would be compiled in anyway.
_MOST_PARAMS = 64
_LARGEST_RADIUS = 1000
_FARTHEST_OFFSET = 65536
_MOST_WEIGHTS = 65536
_MOST_WEIGHTS_IN_VOLUME = 4096


class Program:
    """The stages of a filter along `axes`, which become the grid's two or a volume's three."""

    def __init__(self, request: Request, axes: Collection[int]) -> None:
        if len(axes) > 3:
            raise NotImplementedError(
                f"this would filter along {len(axes)} axes, and the most is 3. To filter each "
                "slice of a stack, choose those with `axes`."
            )
        self._request = request
        self._grid_axes = _grid_axes(request.source.shape, axes)
        self._filtered = axes
        self._params: dict[str, float] = {}
        self._tables: dict[str, Array] = {}
        self._stages: list[list[str]] = []

    @property
    def is_volume(self) -> bool:
        return len(self._grid_axes) == 3

    @property
    def has_many_small_slices(self) -> bool:
        """Those share a launch only if their window is written out, and is not a loop."""
        source = self._request.source
        cells: int = math.prod(self.by_axis(dict(enumerate(source.shape)), 1))
        return cells <= 128 * 128 and source.size >= 256 * cells

    def number(self, value: float) -> str:
        """A name for a value that can change without a new kernel."""
        if len(self._params) == _MOST_PARAMS:
            return f"({float(value)!r})"
        name = f"p{len(self._params)}"
        self._params[name] = float(value)
        return name

    def by_axis(self, along: dict[int, Any], otherwise: Any = 0) -> list[Any]:
        """The values for the grid's axes, from those for some of the array's."""
        return [along.get(axis, otherwise) for axis in self._grid_axes]

    def on_grid(self, window: Array) -> Array:
        """A window with the array's axes, as one with the grid's."""
        return window.reshape(self.by_axis(dict(enumerate(window.shape)), 1))

    def cell(self, offsets: dict[int, int]) -> str:
        if any(abs(offset) > _FARTHEST_OFFSET for offset in offsets.values()):
            raise NotImplementedError(f"a window may reach at most {_FARTHEST_OFFSET} cells.")
        return f"u[{','.join(map(str, self.by_axis(offsets)))}]"

    def fold(self, name: str, axis: int, span: range) -> str:
        """A sum, min or max along one axis. Boxes are the quickest, but have odd, limited sides."""
        parts = []
        while span:
            radius = min((len(span) - 1) // 2, _LARGEST_RADIUS)
            box = f"[box({','.join(map(str, self.by_axis({axis: radius})))})]"
            parts.append(self.cell({axis: span[radius]}) + (box if radius else ""))
            span = span[2 * radius + 1 :]
        return f"{name}({', '.join(parts)})"

    def correlate(self, weights: Array, spans: dict[int, range]) -> str:
        """The weighted sum, row by row. It skips the cells whose weight is 0."""
        most = _MOST_WEIGHTS_IN_VOLUME if self.is_volume else _MOST_WEIGHTS
        if weights.size > most:
            raise NotImplementedError(f"there are {weights.size} weights, and the most is {most}.")
        name = f"w{len(self._tables)}"
        self._tables[name] = weights.reshape([len(each) for each in self.by_axis(spans, range(1))])
        middle = {axis: span[len(span) // 2] for axis, span in spans.items()}
        return f"correlate({self.cell(middle)}, {name})"

    def add_stage(self, *terms: str) -> None:
        """Replaces `u` by the sum of the terms, each of which first takes the output's type."""
        self._stages.append(list(terms))

    def run(self, *, in_float32: bool, stays_in_range: bool = False) -> Array:
        """Returns the output. `stays_in_range` says that its type holds every result as it is."""
        source, target = self._request.source, self._request.target
        if not self._stages or source.size == 0:
            target[...] = source
            return target
        result = np.empty_like(target) if share_cells(source, target) else target
        stored = result.view(_stored_type(result.dtype))
        run(
            _parsed(self._text(stays_in_range or result.dtype.kind == "f")),
            {"u": self._as_stack(source)},
            params=self._params,
            table=self._tables,
            boundary=self._boundary(),
            precision="float32" if in_float32 else "float64",
            out={"u": self._as_stack(stored)},
            quiet=True,
        )
        if result is not target:
            target[...] = result
        return target

    def _text(self, keeps_values: bool) -> str:
        lines = [f"param {name} = 0" for name in self._params]
        lines += [f"table {name}" for name in self._tables]
        dtype = self._request.target.dtype
        for number, terms in enumerate(self._stages, 1):
            is_last = number == len(self._stages)
            if keeps_values:
                value = " + ".join(f"({term})" for term in terms)
            else:
                value = _as_integer(terms, dtype, is_last)
            lines.append(f"u = {value}" if is_last else f"u = {value} then")
        return "\n".join(lines if keeps_values else [_INTEGER_FUNCTIONS, *lines])

    def _boundary(self) -> str:
        constant = f"constant:{self._request.cval!r}"
        modes = {axis: self._request.modes[axis] for axis in self._filtered}
        edges = [
            constant if mode == "constant" else mode for mode in self.by_axis(modes, "nearest")
        ]
        return ",".join(map("{}={}".format, "zyx"[-len(edges) :], edges))

    def _as_stack(self, array: Array) -> Array:
        if array.ndim <= 2:
            return np.atleast_2d(array)
        if self.is_volume:
            return np.moveaxis(array, self._grid_axes, (-3, -2, -1))
        # The extra axis keeps the engine from warning that a short last axis may be colours.
        return np.moveaxis(array, self._grid_axes, (-2, -1))[..., None, :, :]


def fits_float32(*types: np.dtype[Any]) -> bool:
    return all(np.can_cast(each, np.float32) for each in types)


def holds(dtype: np.dtype[Any], value: float) -> bool:
    with np.errstate(all="ignore"):
        return bool(
            np.array_equal(np.float64(value).astype(dtype), np.float64(value), equal_nan=True)
        )


def _grid_axes(shape: tuple[int, ...], filtered: Collection[int]) -> list[int]:
    """The filtered axes, and the longest others, which make the fewest slices."""
    if len(shape) < 2:
        return [-1, 0]
    ranked = sorted(range(len(shape)), key=lambda axis: (axis in filtered, shape[axis]))
    return sorted(ranked[-max(2, len(filtered)) :])


# SciPy's conversion, where C defines one. The engine's own would round and saturate.
_INTEGER_FUNCTIONS = """\
def whole(x) = abs(x) < inf ? (x < 0 ? ceil(x) : floor(x)) : 0
def unsigned(x, count) = x - count * floor(x / count)
def signed(x, count) = x - count * floor(x / count + 0.5)"""


def _as_integer(terms: list[str], dtype: np.dtype[Any], is_last: bool) -> str:
    """Between stages, SciPy keeps a bool as a byte."""
    count = float(256**dtype.itemsize)
    if dtype.kind == "b" and is_last:
        return " || ".join(f"unsigned(whole({term}), {count}) != 0" for term in terms)
    is_signed = (_stored_type(dtype) if is_last else dtype).kind == "i"
    total = " + ".join(f"whole({term})" for term in terms)
    return f"{'signed' if is_signed else 'unsigned'}({total}, {count})"


def _stored_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Float64 cannot hold -1 as a uint64, but can hold the int64 with the same bits."""
    return np.dtype(dtype.str.replace("u8", "i8"))


@functools.lru_cache(maxsize=128)
def _parsed(text: str) -> Stencil:
    return Stencil(text, "the filter")
