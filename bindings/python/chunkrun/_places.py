"""Where an array's cells lie, so that no output overwrites an input."""

from __future__ import annotations

import os
from typing import Any

import numpy as np


def package_of(array: object) -> str:
    return type(array).__module__.partition(".")[0]


def address_of(array: np.ndarray[Any, Any]) -> int:
    return int(array.__array_interface__["data"][0])


def path_behind(array: Any) -> str:
    """The file or folder that it reads, or an empty string if none is known."""
    package, name = package_of(array), ""
    if isinstance(array, np.memmap):
        path = array.filename
    elif package == "h5py":
        path = array.file.filename
    elif package == "netCDF4":
        path = array.group().filepath()
    elif package == "zarr":
        path, name = getattr(array.store, "root", getattr(array.store, "path", None)), array.path
    elif package == "xarray":
        path, name = array.encoding.get("source"), str(getattr(array, "name", ""))
    else:
        path = getattr(array, "_path", None) if package == "chunkrun" else None
    if not isinstance(path, str | os.PathLike) or not os.path.exists(path):
        return ""
    # Each of a Zarr store's arrays has a folder of its own.
    own = os.path.join(path, name)
    return own if os.path.isdir(own) else os.fspath(path)


def bytes_in_file(array: np.memmap[Any, Any]) -> range:
    """The span of its file that a view of a memmap lies in."""
    whole = array
    while isinstance(whole.base, np.memmap):
        whole = whole.base
    first = whole.offset + address_of(array) - address_of(whole)
    reaches = [(side - 1) * step for side, step in zip(array.shape, array.strides, strict=True)]
    low, high = sum(n for n in reaches if n < 0), sum(n for n in reaches if n > 0)
    return range(first + low, first + high + array.itemsize)


def share_cells(one: Any, other: Any) -> bool:
    """Whether a write to `other` is seen to change `one`."""
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        if np.may_share_memory(one, other):
            return bool(np.shares_memory(one, other))
        if not (isinstance(one, np.memmap) and isinstance(other, np.memmap)):
            return False
        paths = [path_behind(one), path_behind(other)]
        if not all(paths) or not os.path.samefile(*paths):
            return False
        first, second = bytes_in_file(one), bytes_in_file(other)
        return first.start < second.stop and second.start < first.stop
    # Each of these opens a new handle to a dataset each time that it is asked.
    package = package_of(one) if type(one) is type(other) else None
    if package == "zarr":
        return one.store is other.store and bool(one.path == other.path)
    return one is other or (package in ("h5py", "chunkrun") and bool(one == other))
