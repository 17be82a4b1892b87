"""Whatever may be an input, as the library's spec of it."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

from chunkrun import _arrays, _attributes, _keywords, _native, _places
from chunkrun._grid import Grid, native_of
from chunkrun._stored_array import StoredArray


class Input(NamedTuple):
    spec: _native.Spec
    cells: Any = None
    """The array that is read, if it is one."""
    is_masked: bool = False


def is_data_array(given: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(given, xarray.DataArray)


def labels_in_store(array: StoredArray, turns: _arrays.Turns) -> Any:
    def described(each: StoredArray) -> tuple[list[tuple[str, int]], dict[str, Any]]:
        dimensions = list(zip(each.dimensions, each.shape, strict=True))
        return dimensions, _attributes.all_to_native(each.attrs)

    dimensions, attributes = described(array)
    listed = f"{attributes.get('coordinates', '')} {attributes.get('grid_mapping', '')}".split()
    companions = [
        # A grid mapping has no axis, and only its attributes mean anything.
        (name, *described(each), _arrays.for_reading(each if each.ndim else np.array(0), turns)[0])
        for name, each in array._neighbours().items()
        if name in (*array.dimensions, *listed) and each != array
    ]
    return dimensions, attributes, companions, {}


def input_of(field: str, given: Any, turns: _arrays.Turns | None = None) -> Input:
    """`field` is empty for the default."""
    turns = turns or _arrays.Turns()
    if _keywords.is_file(given):
        return Input(_native.spec_in_file(field, _keywords.file_name(given)))
    if isinstance(given, Grid):
        return Input(native_of(given).as_input(field), given._attached)
    cells, labels, chunk = given, None, None
    if is_data_array(given):
        from chunkrun import _labels

        labels = _labels.labels_of(given, turns)
        cells, chunk = _labels.cells_of(given.variable)
    elif isinstance(given, StoredArray):
        labels = labels_in_store(given, turns)
    elif not _arrays.is_sliced(given):
        cells = np.asarray(given)
    array, is_masked = _arrays.for_reading(cells, turns, chunk)
    if path := _places.path_behind(given):
        array.lies_in(path)
    return Input(_native.input_from_array(field, array, labels), cells, is_masked)
