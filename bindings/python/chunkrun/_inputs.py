"""Whatever may be an input, as the library's spec of it."""

from __future__ import annotations

import sys
import threading
from typing import Any, NamedTuple

from chunkrun import _arrays, _attributes, _keywords, _native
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


def input_of(field: str, given: Any, lock: threading.Lock | None = None) -> Input:
    """`field` is empty for the default. Arrays that are not thread-safe take turns by `lock`."""
    lock = lock or threading.Lock()
    if _keywords.is_file(given):
        return Input(_native.spec_in_file(field, _keywords.file_name(given)))
    if isinstance(given, Grid):
        return Input(native_of(given).as_input(field))
    labels, chunk = None, None
    if is_data_array(given):
        from chunkrun import _labels

        labels = _labels.labels_of(given, lock)
        given, chunk = _labels.cells_of(given.variable)
    elif isinstance(given, StoredArray):
        dimensions = list(zip(given.dimensions, given.shape, strict=True))
        labels = dimensions, _attributes.all_to_native(given.attrs), [], {}
    cells = _arrays.as_array(given)
    array, is_masked = _arrays.for_reading(cells, lock, chunk)
    return Input(_native.input_from_array(field, array, labels), cells, is_masked)
