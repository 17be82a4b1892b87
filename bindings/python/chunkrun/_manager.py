"""Grids that stay on the devices between calls."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from chunkrun import _keywords, _native
from chunkrun._arrays import Turns
from chunkrun._errors import UsageError
from chunkrun._grid import Grid, native_of
from chunkrun._inputs import input_of
from chunkrun._jobs import progress_of, warn_if_unfinished
from chunkrun._keywords import DecodeOptions, DeviceOptions, FileName, SaveOptions, StepOptions
from chunkrun._process import PROCESS, Handle, pass_on_warnings, wait_for
from chunkrun._result import Report, Result, report_of
from chunkrun._stencil import StencilLike, added_records, for_volumes, stencil_of, step_keywords
from chunkrun._stored_array import StoredArray

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


def natives_of(grids: Mapping[str, Grid]) -> dict[str, _native.Grid]:
    # A Result has its records beside its grids, and may be given back whole.
    return {
        _keywords.text(name): native_of(grid)
        for name, grid in _keywords.mapping(grids).items()
        if not isinstance(grids, Result) or getattr(grid, "ndim", 2) != 1
    }


class Manager:
    """Stores grids as tiles, and pages them between disk, host and devices within budgets.

    Its options are `devices`, `device_memory`, `host_memory`, `scratch` and `tile`, as for run().
    Any thread may use it. Its memory is freed when it is closed and its grids are gone.
    """

    def __init__(self, **options: Unpack[DeviceOptions]) -> None:
        keywords = _keywords.checked(options, DeviceOptions)
        self._warnings = _native.Call()
        self._turns = Turns()
        native = _native.Manager(PROCESS.devices(), keywords, self._warnings)
        self._handle = Handle(native, "the manager")
        pass_on_warnings(self._warnings)

    def create(
        self, shape: _keywords.Shape | tuple[int, ...], dtype: DTypeLike = "float32"
    ) -> Grid:
        """A grid or a volume of zeros, which takes no memory for cells until it is written."""
        sides = _keywords.converted("shape", shape, _keywords.shape)
        return Grid(self._handle.get().create(sides, _keywords.type_name(dtype)), self._warnings)

    def attach(self, source: Any, **options: Unpack[DecodeOptions]) -> Grid:
        """A grid that is read as it is needed from a file or array, which must not change.

        It is a volume if the source has several planes. It knows its coordinates, and is float32,
        or float64 if that is needed or is `precision`.
        """
        return self._attach(source, _keywords.checked(options, DecodeOptions))

    def _attach(self, source: Any, keywords: dict[str, Any]) -> Grid:
        if isinstance(source, StoredArray):
            return self._attach_stored(source, keywords)
        if isinstance(source, Grid) and source._warnings is self._warnings:
            raise UsageError("that grid is this manager's already. Use its clone().")
        manager, given = self._handle.get(), input_of("", source, self._turns)
        native = wait_for(lambda call: manager.attach(given.spec, keywords, call), self._warnings)
        return Grid(native, self._warnings, given.cells)

    def _attach_stored(self, array: StoredArray, keywords: dict[str, Any]) -> Grid:
        native = array._store.get().attach(self._handle.get(), array.name, keywords)
        pass_on_warnings(array._store.warnings, self._warnings)
        return Grid(native, self._warnings)

    def from_array(self, array: Any, dtype: DTypeLike | None = None) -> Grid:
        """A grid with a copy of a 2D or 3D array, by default in the type that a stencil would use.

        Cells are decoded as by attach(), and converted to `dtype` as by Grid.copy_from().
        """
        if dtype is None or np.dtype(dtype).name in ("float32", "float64"):
            keywords = _keywords.checked({"precision": dtype})
            grid = self._attach(array, keywords | {"as_volume": getattr(array, "ndim", 0) == 3})
            source: Any = grid.clone()
        elif (
            isinstance(array, np.ndarray)
            and array.ndim in (2, 3)
            and np.can_cast(array.dtype, dtype)
        ):
            grid, source = self.create(array.shape, dtype), array
        else:
            decoded = self.from_array(array)
            grid = self.create(decoded.shape, dtype)
            grid.copy_from(decoded)
            return grid
        # Writing each tile parts the grid from the array.
        grid[...] = array if type(array) is np.ndarray else source
        grid._attached = None
        return grid

    def run(
        self,
        stencil: StencilLike,
        fields: Mapping[str, Grid] | Grid,
        *,
        first_step: int = 0,
        records: tuple[str, ...] | list[str] = (),
        **options: Unpack[StepOptions],
    ) -> Result:
        """Advances grids in place by `steps`, which are counted from `first_step`.

        Fields that are not given start from their `init`, or at 0. The result has all the grids,
        and may be given to the next call. It also has an array for each added `record`, and for
        each of the stencil's own that `records` names. After an interrupt, each grid's `step` says
        how far it came.
        """
        keywords = _keywords.checked({**options}, StepOptions)
        keywords |= _keywords.checked({"first_step": first_step})
        step_keywords(keywords)
        manager, parsed = self._handle.get(), stencil_of(stencil)
        given = [fields] if isinstance(fields, Grid) else _keywords.mapping(fields).values()
        if any(isinstance(grid, Grid) and grid.ndim == 3 for grid in given):
            parsed = for_volumes(parsed)
        if isinstance(fields, Grid):
            field = parsed._native.default_input()
            if field is None:
                raise UsageError(
                    f"say which of the fields {parsed.fields} the grid is, as in {{name: grid}}."
                )
            fields = {field: fields}
        grids = natives_of(fields)
        if not grids:
            raise UsageError("a run needs at least one grid, which gives its shape.")
        kept = _keywords.texts("")(records) + added_records(keywords)
        report, made, values = wait_for(
            lambda call: manager.run(parsed._native, grids, kept, keywords, call),
            self._warnings,
            progress=progress_of(keywords),
        )
        outputs: dict[str, Any] = {name: fields[name] for name in grids}
        outputs |= {name: Grid(native, self._warnings) for name, native in made.items()}
        outputs |= {name: np.array(series, np.float64) for name, series in values.items()}
        result = Result(outputs, report)
        warn_if_unfinished(result, parsed._native.better_job())
        return result

    def statistics(self) -> Report:
        """Counts of bytes, launches and cache hits since it was made."""
        manager = self._handle.get()
        return report_of(wait_for(lambda _: manager.statistics(), self._warnings))

    def close(self) -> None:
        """Ends its use. Grids that are still held keep their cells."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def save(file: FileName, grids: Mapping[str, Grid], **options: Unpack[SaveOptions]) -> None:
    """Saves each grid under its name in one new file, with its coordinates."""
    keywords = _keywords.checked(options, SaveOptions)
    name, natives = _keywords.file_name(file), natives_of(grids)
    wait_for(lambda call: _native.save(name, natives, keywords, call))
