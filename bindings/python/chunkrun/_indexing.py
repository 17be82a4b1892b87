"""NumPy's basic indexing, for arrays whose cells the library holds."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from chunkrun._arrays import Array, is_sliced
from chunkrun._errors import UsageError
from chunkrun._places import share_cells

# Cells go in bands of about this many, so that little is copied aside and signals are taken.
BAND_CELLS = 1 << 22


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

    def bands(
        self, spanned: list[int], axis: int = 0
    ) -> Iterator[tuple[Selection, tuple[slice, ...]]]:
        """Its parts of about BAND_CELLS of the `spanned` cells, and where each lies."""
        if axis == len(self.ranges):
            yield self, ()
            return
        places = self.ranges[axis]
        inner = math.prod(spanned[axis + 1 :])
        count = max(1, BAND_CELLS // inner // abs(places.step))
        # Tiles and chunks have sides that are powers of two, and are best met whole.
        count = 1 << (count.bit_length() - 1)
        for first in range(0, len(places), count):
            here = slice(first, first + count)
            part = self._replace(
                ranges=[*self.ranges[:axis], places[here], *self.ranges[axis + 1 :]]
            )
            for band, later in (
                part.bands(spanned, axis + 1) if inner > BAND_CELLS else [(part, ())]
            ):
                yield band, (here, *later)

    def kept(self, key: tuple[slice, ...]) -> tuple[slice, ...]:
        return tuple(itertools.compress(key, self.is_kept))


def spread(value: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """Something of that shape to slice, which is no copy of the whole value."""
    if is_sliced(value) and not isinstance(value, np.generic):
        if tuple(value.shape) == shape:
            return value
        value = np.asanyarray(value[...])
    else:
        value = value if value is np.ma.masked else np.asarray(value, dtype)
    while value.ndim > len(shape) and len(value) == 1:
        value = value[0, ...]
    cells = np.broadcast_to(np.asarray(value), shape)
    is_masked = np.ma.is_masked(value)
    return np.ma.masked_array(cells, np.broadcast_to(value.mask, shape)) if is_masked else cells


def packed(block: Any, sides: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Masked cells are NaN."""
    block = np.asanyarray(block)
    if np.ma.is_masked(block):
        if dtype.kind != "f":
            raise UsageError(f"{dtype} has no NaN for the masked cells. Fill them first.")
        block = np.ma.filled(block.astype(dtype), np.nan)
    return np.ascontiguousarray(block, dtype).reshape(sides)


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
        """Here and in the next, cells are contiguous, of its type and the selection's sides."""
        raise NotImplementedError

    def _write(self, selection: Selection, cells: Array) -> None:
        raise NotImplementedError

    def _spanned(self, selection: Selection) -> list[int]:
        """The cells along each axis that a copy takes, with those that it skips."""
        return [abs(places[-1] - places[0]) + 1 for places in selection.ranges]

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
        for band, place in selection.bands(self._spanned(selection)) if cells.size > 0 else []:
            self._read(band, cells[place] if place else cells)
        return cells.reshape(selection.shape)[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        """Broadcasts and casts the value as NumPy does."""
        selection = select(key, self.shape)
        dtype = self.dtype
        source = spread(value[...] if share_cells(self, value) else value, selection.shape, dtype)
        for band, place in (
            selection.bands(self._spanned(selection)) if all(selection.sides) else []
        ):
            self._write(band, packed(source[(*selection.kept(place), ...)], band.sides, dtype))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("its cells are not in an array, so they must be copied")
        return np.asarray(self[...], dtype)
