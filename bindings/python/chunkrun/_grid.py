"""A manager's grids."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from chunkrun import _native
from chunkrun._arrays import Array, address_of
from chunkrun._indexing import Selection, Sliced
from chunkrun._process import Handle, pass_on_warnings, wait_for
from chunkrun._result import Report

Value = TypeVar("Value")
Corners = tuple[int, int, int, int]

# Cells go in bands of about this many, so that little is copied aside and signals are taken.
BAND_CELLS = 1 << 22
SUMMARY = ("count", "nonzero", "min", "max", "sum", "mean", "std", "norm")


def bands_of(selection: Selection, tile_rows: int) -> Iterator[tuple[slice, Corners, Any]]:
    """For each band: its rows of the selection, the box round them, and their key in that."""
    rows, cols = selection.ranges
    left, right = min(cols[0], cols[-1]), max(cols[0], cols[-1]) + 1
    count = max(1, BAND_CELLS // (right - left) // abs(rows.step))
    if rows.step == 1 and count > tile_rows:
        count -= count % tile_rows
    for first in range(0, len(rows), count):
        band = rows[first : first + count]
        box = min(band[0], band[-1]), left, max(band[0], band[-1]) + 1, right
        yield slice(first, first + count), box, np.s_[:: rows.step, :: cols.step]


class Grid(Sliced):
    """A 2D array that a Manager pages between its devices, the host and the disk.

    Its tiles stay on a device between calls while the budget allows. Indexing copies cells, with
    integers and slices as in NumPy. Make one with Manager.create, from_array or attach.
    """

    def __init__(self, native: _native.Grid, warnings: _native.Call) -> None:
        self._handle = Handle(native, "a grid")
        self._warnings = warnings

    @property
    def shape(self) -> tuple[int, int]:
        return self._handle.get().shape()

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._handle.get().type())

    @property
    def tile(self) -> tuple[int, int]:
        """Regions that follow the tiles are the fastest to read and write."""
        return self._handle.get().tile()

    @property
    def step(self) -> int | None:
        """The step at which its latest run left it, however that ended. None if it is lost."""
        return self._do(lambda grid, _: grid.step())

    def __repr__(self) -> str:
        return f"<chunkrun.Grid of {self.shape[0]}x{self.shape[1]} {self.dtype}>"

    def _do(self, work: Callable[[_native.Grid, _native.Call], Value]) -> Value:
        grid = self._handle.get()
        return wait_for(lambda call: work(grid, call), self._warnings)

    def _copy(self, box: Corners, cells: Array, writes: bool) -> Array:
        self._handle.get().copy_cells(box, address_of(cells), writes)
        pass_on_warnings(self._warnings)
        return cells

    def _read_box(self, box: Corners) -> Array:
        return self._copy(box, np.empty((box[2] - box[0], box[3] - box[1]), self.dtype), False)

    def _read(self, selection: Selection, cells: Array) -> None:
        is_dense = all(places.step == 1 for places in selection.ranges)
        for rows, box, key in bands_of(selection, self.tile[0]):
            if is_dense:
                self._copy(box, cells[rows], False)
            else:
                cells[rows] = self._read_box(box)[key]

    def _write(self, selection: Selection, cells: Array) -> None:
        is_dense = all(places.step == 1 for places in selection.ranges)
        for rows, box, key in bands_of(selection, self.tile[0]):
            if is_dense:
                band = np.ascontiguousarray(cells[rows], self.dtype)
            else:
                band = self._read_box(box)
                band[key] = cells[rows]
            self._copy(box, band, True)

    def fill(self, value: float) -> None:
        """Gives every cell that value, which takes no memory."""
        self._do(lambda grid, _: grid.fill(float(value)))

    def clone(self) -> Grid:
        """A copy, which takes no memory until one of the two changes."""
        return Grid(self._handle.get().clone(), self._warnings)

    def copy_from(self, other: Grid) -> None:
        """Takes the cells of a grid of this shape. To integers, they are rounded and saturate."""
        self._do(lambda grid, _: grid.copy_from(native_of(other)))

    def prefetch(self) -> None:
        """Brings as many tiles onto the devices as fit without evicting any."""
        self._do(lambda grid, _: grid.prefetch())

    def move_to_host(self) -> None:
        """Takes every tile off the devices."""
        self._do(lambda grid, _: grid.move_to_host())

    def summarize(self) -> Report:
        """The count, nonzero, min, max, sum, mean, std and norm of the cells that are not NaN."""
        return Report(zip(SUMMARY, self._do(lambda grid, call: grid.summarize(call)), strict=True))

    def minimum(self) -> float:
        """Skips NaNs."""
        return self._do(lambda grid, _: grid.minimum())

    def maximum(self) -> float:
        """Skips NaNs."""
        return self._do(lambda grid, _: grid.maximum())

    def count_nonzero(self) -> int:
        """Skips NaNs."""
        return self._do(lambda grid, _: grid.count_nonzero())

    def dot(self, other: Grid) -> float:
        """The sum of the products of their cells."""
        return self._do(lambda grid, _: grid.dot(native_of(other)))

    def nrm2(self) -> float:
        """The root of the sum of its squares."""
        return self._do(lambda grid, _: grid.nrm2())

    def asum(self) -> float:
        """The sum of its magnitudes."""
        return self._do(lambda grid, _: grid.asum())

    def axpy(self, alpha: float, x: Grid) -> None:
        """Adds alpha * x to this grid."""
        self._do(lambda grid, _: grid.axpy(float(alpha), native_of(x)))

    def scal(self, alpha: float) -> None:
        """Multiplies this grid by alpha."""
        self._do(lambda grid, _: grid.scal(float(alpha)))


def native_of(grid: object) -> _native.Grid:
    if not isinstance(grid, Grid):
        raise TypeError(f"this needs a Grid, not {type(grid).__name__}. See Manager.from_array.")
    return grid._handle.get()
