"""NumPy's basic indexing, for arrays whose cells the library holds."""

from __future__ import annotations

import itertools
import operator
from typing import Any, NamedTuple

import numpy as np

from chunkrun._arrays import Array


class Selection(NamedTuple):
    ranges: list[range]
    """The places along each axis."""
    is_kept: list[bool]
    """For each axis, whether a slice chose its places. An integer drops the axis."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(itertools.compress(self.sides, self.is_kept))

    @property
    def sides(self) -> tuple[int, ...]:
        return tuple(len(places) for places in self.ranges)

    def text(self) -> str:
        """As the library reads it. It must not be empty."""
        parts = (
            f"{r.start}:{r.stop if r.stop >= 0 else ''}:{r.step}" if is_kept else str(r.start)
            for r, is_kept in zip(self.ranges, self.is_kept, strict=True)
        )
        return f"[{','.join(parts)}]"

    def spread(self, value: Any, dtype: np.dtype[Any]) -> Array:
        """A view of the value with a cell for each place. Masked cells are NaN."""
        if np.ma.is_masked(value):
            if dtype.kind != "f":
                raise ValueError(f"{dtype} has no NaN for the masked cells. Fill them first.")
            value = np.ma.filled(value.astype(dtype), np.nan)
        cells = value if isinstance(value, np.ndarray) else np.asarray(value, dtype)
        return np.broadcast_to(np.asarray(cells), self.shape).reshape(self.sides)


def select(key: Any, shape: tuple[int, ...]) -> Selection:
    items = list(key) if isinstance(key, tuple) else [key]
    dots = [at for at, item in enumerate(items) if item is Ellipsis]
    if len(dots) > 1 or len(items) - len(dots) > len(shape):
        raise IndexError(f"too many indices for an array of {len(shape)} axes")
    at = dots[0] if dots else len(items)
    items[at : at + 1] = [slice(None)] * (len(shape) - len(items) + len(dots))
    ranges = []
    for item, side in zip(items, shape, strict=True):
        if isinstance(item, slice):
            ranges.append(range(side)[item])
        elif isinstance(item, int | np.integer) and not isinstance(item, bool):
            if not -side <= operator.index(item) < side:
                raise IndexError(f"index {item} is out of bounds for an axis of {side}")
            ranges.append(range(int(item) % side, int(item) % side + 1))
        else:
            raise IndexError("only integers, slices and ... are indices here. Slice it first.")
    return Selection(ranges, [isinstance(item, slice) for item in items])


class Sliced:
    """What follows from `shape`, `dtype` and slicing."""

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    @property
    def dtype(self) -> np.dtype[Any]:
        raise NotImplementedError

    def _read(self, selection: Selection, cells: Array) -> None:
        raise NotImplementedError

    def _write(self, selection: Selection, cells: Array) -> None:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape, dtype=object))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        """Copies those cells to a new array."""
        selection = select(key, self.shape)
        cells = np.empty(selection.sides, self.dtype)
        if cells.size > 0:
            self._read(selection, cells)
        return cells.reshape(selection.shape)[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        """Broadcasts and casts the value as NumPy does."""
        selection = select(key, self.shape)
        cells = selection.spread(value, self.dtype)
        if cells.size > 0:
            self._write(selection, cells)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("its cells are not in an array, so they must be copied")
        return np.asarray(self[...], dtype)
