"""A manager's grids."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from chunkrun import _keywords, _native
from chunkrun._arrays import Array, Key
from chunkrun._indexing import Selection, Sliced
from chunkrun._places import address_of
from chunkrun._process import Handle, wait_for
from chunkrun._result import Report

Value = TypeVar("Value")
Corners = tuple[int, int, int, int]

SUMMARY = ("count", "nonzero", "min", "max", "sum", "mean", "std", "norm")


def box_round(selection: Selection, shape: tuple[int, ...]) -> tuple[Corners, Key | None]:
    """With the selection's key within that box, unless it is the whole.

    A volume's box is of planes and rows, and has every column.
    """
    down, across, *along = selection.ranges
    (top, bottom), (left, right) = sorted((down[0], down[-1])), sorted((across[0], across[-1]))
    key = (
        slice(None, None, down.step),
        slice(None, None, across.step),
        *(slice(cols.start, cols.stop if cols.stop >= 0 else None, cols.step) for cols in along),
    )
    is_whole = down.step == across.step == 1 and along == [range(side) for side in shape[2:]]
    return (top, left, bottom + 1, right + 1), None if is_whole else key


class Grid(Sliced):
    """A 2D array or a volume, which a Manager pages between its devices, the host and the disk.

    Its tiles stay on a device between calls while the budget allows. Indexing copies cells, with
    integers and slices as in NumPy. Make one with Manager.create, from_array or attach.
    """

    def __init__(self, native: _native.Grid, warnings: _native.Call, attached: Any = None) -> None:
        self._handle = Handle(native, "a grid")
        self._warnings = warnings
        # The array that its tiles may still be read from.
        self._attached = attached

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._handle.get().shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._handle.get().type())

    @property
    def tile(self) -> tuple[int, ...]:
        """Regions that follow the tiles are the fastest to read and write."""
        return tuple(self._handle.get().tile())

    @property
    def step(self) -> int | None:
        """The step at which its latest run left it, however that ended. None if it is lost."""
        return self._do(lambda grid, _: grid.step())

    def __repr__(self) -> str:
        return f"<chunkrun.Grid of {'x'.join(map(str, self.shape))} {self.dtype}>"

    def _do(self, work: Callable[[_native.Grid, _native.Call], Value]) -> Value:
        grid = self._handle.get()
        return wait_for(lambda call: work(grid, call), self._warnings)

    def _copy(self, box: Corners, cells: Array, writes: bool) -> Array:
        self._do(lambda grid, _: grid.copy_cells(box, address_of(cells), writes))
        return cells

    def _read_box(self, box: Corners) -> Array:
        sides = (box[2] - box[0], box[3] - box[1], *self.shape[2:])
        return self._copy(box, np.empty(sides, self.dtype), False)

    def _spanned(self, selection: Selection) -> list[int]:
        return [*super()._spanned(selection)[:2], *self.shape[2:]]

    def _read(self, selection: Selection, cells: Array) -> None:
        box, key = box_round(selection, self.shape)
        if key is None:
            self._copy(box, cells, False)
        else:
            cells[...] = self._read_box(box)[key]

    def _write(self, selection: Selection, cells: Array) -> None:
        box, key = box_round(selection, self.shape)
        if key is not None:
            whole = self._read_box(box)
            whole[key], cells = cells, whole
        self._copy(box, cells, True)

    def fill(self, value: float) -> None:
        """Gives every cell that value, which takes no memory unless a float64 cannot hold it."""
        number = _keywords.converted("value", value, _keywords.number)
        if self.dtype.kind != "f" and abs(number) > 2**53:
            self[...] = number
        else:
            self._do(lambda grid, _: grid.fill(float(number)))

    def clone(self) -> Grid:
        """A copy, which takes no memory until one of the two changes."""
        return Grid(self._handle.get().clone(), self._warnings, self._attached)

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
        return float(self.summarize().min)

    def maximum(self) -> float:
        """Skips NaNs."""
        return float(self.summarize().max)

    def count_nonzero(self) -> int:
        """Skips NaNs."""
        return int(self.summarize().nonzero)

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
