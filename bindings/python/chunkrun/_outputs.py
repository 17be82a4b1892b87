"""Arrays that a job fills."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from chunkrun import _arrays, _native, _places
from chunkrun._errors import UsageError
from chunkrun._inputs import Input, is_data_array
from chunkrun._stored_array import StoredArray


class ArrayOutput:
    """An array of the caller's, or a new one, that the library fills. Its threads call this."""

    def __init__(self, given: Any, turns: _arrays.Turns) -> None:
        if given is not None and not _arrays.is_sliced(given):
            raise TypeError(f"an output is a file, an array or None, not {type(given).__name__}")
        self.array = self.cells = given
        if is_data_array(given):
            from chunkrun import _labels

            self.cells = _labels.cells_of(given.variable)[0]
        self.is_new = given is None
        self.name = ""
        self.labels: Any = None
        self.nodata: float | None = None
        self._turns = turns
        self._growing_axis = 0

    def begin(
        self,
        name: str,
        shape: list[int],
        dtype: str,
        nodata: str,
        growing_axis: int | None,
        labels: Any,
    ) -> _native.Array:
        self.name, self.labels, self._growing_axis = name, labels, growing_axis or 0
        # JSON keeps all the digits of an integer, and has an infinity as text.
        value = json.loads(nodata)
        self.nodata = float(value) if isinstance(value, str) else value
        if self.is_new:
            self.array = self.cells = np.empty(shape, dtype)
        elif is_data_array(self.array):
            from chunkrun import _labels

            _labels.require_same_place(name, self.array, labels)
        if is_data_array(self.array) or isinstance(self.array, StoredArray):
            self._follow_encoding(self.array.attrs)
        return _arrays.for_writing(self.cells, self._turns, self.nodata)

    def _follow_encoding(self, attributes: Mapping[str, Any]) -> None:
        """As an input it would be decoded by these, so it must not be written against them."""
        if attributes.get("scale_factor", 1) != 1 or attributes.get("add_offset", 0) != 0:
            raise UsageError(
                f"the array for {self.name!r} is packed by scale_factor or add_offset. Give one of "
                "plain numbers, or write a Grid to it with Store.write."
            )
        fill = attributes.get("_FillValue", attributes.get("missing_value"))
        if fill is not None and np.size(fill) == 1 and not np.isnan(float(np.ravel(fill)[0])):
            self.nodata = np.ravel(fill)[0].item()

    def truncate(self, length: int) -> None:
        if isinstance(self.array, np.ndarray):
            self.array = self.array[(slice(None),) * self._growing_axis + (slice(length),)]


def require_distinct(inputs: Mapping[str, Input], outputs: Mapping[str, ArrayOutput]) -> None:
    taken = [(each.cells, "an input, and inputs are never modified") for each in inputs.values()]
    for name, output in outputs.items():
        if output.is_new:
            continue
        for cells, what in taken:
            if _places.share_cells(cells, output.cells):
                raise UsageError(f"the output {name!r} overlaps {what}. Give it another array.")
        taken.append((output.cells, "another output"))
