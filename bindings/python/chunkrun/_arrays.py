"""Python's arrays as the library's, without a copy of the whole."""

from __future__ import annotations

import contextlib
import numbers
import os
import threading
from typing import Any, TypeAlias

import numpy as np

from chunkrun import _native
from chunkrun._errors import IoError, UsageError

Array: TypeAlias = "np.ndarray[Any, Any]"
Key: TypeAlias = "tuple[slice, ...]"

# The arrays of any other package are visited by one thread at a time. netCDF4's must be.
THREAD_SAFE_PACKAGES = {"chunkrun", "dask", "numpy", "tensorstore", "zarr"}


def package_of(array: object) -> str:
    return type(array).__module__.partition(".")[0]


def as_array(given: Any) -> Any:
    """Whatever has a shape, a dtype and slices is left as it is, to be read a block at a time."""
    is_sliced = all(hasattr(given, name) for name in ("shape", "dtype", "__getitem__"))
    return given if is_sliced else np.asarray(given)


def cell_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which the library holds such cells."""
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise UsageError(f"cells must be real numbers of up to 64 bits, not {dtype}.")
    return np.dtype(dtype.name)


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def chunk_of(array: Any, writes: bool) -> list[int]:
    """Its chunks' shape, by the names that dask, zarr, h5py and netCDF4 have for it."""
    for name in (*(["shards"] if writes else []), "chunksize", "chunks", "chunking"):
        chunk = getattr(array, name, None)
        chunk = chunk() if name == "chunking" and callable(chunk) else chunk
        if isinstance(chunk, tuple | list) and all(isinstance(n, numbers.Integral) for n in chunk):
            return [int(side) for side in chunk] if len(chunk) == len(array.shape) else []
    return []


def sample_of(array: Any) -> Array:
    """Of the kind that its slices are, which its dtype need not say: netCDF4 unpacks and masks."""
    # Some of xarray's readers fail on an empty slice.
    if package_of(array) == "xarray":
        return np.empty(0, array.dtype)
    return np.asanyarray(array[(slice(0, 0),) * len(array.shape)])


class Blocks:
    """Reads and writes an array through its slices. The library's threads call it."""

    def __init__(self, array: Any, lock: threading.Lock, nodata: float | None = None) -> None:
        self._array = array
        self._nodata = nodata
        is_thread_safe = package_of(array) in THREAD_SAFE_PACKAGES
        self._turn: Any = contextlib.nullcontext() if is_thread_safe else lock
        if any(side != side for side in array.shape):
            raise UsageError("the array's shape is not known. For dask, compute_chunk_sizes().")
        with self._turn:
            sample = sample_of(array)
        self.is_masked = np.ma.isMaskedArray(sample)
        self._stored = cell_type(sample.dtype)
        self._read_as = np.promote_types(self._stored, np.float32 if self.is_masked else np.bool_)

    def native(self, writes: bool, chunk: list[int] | None = None) -> _native.Array:
        return _native.array_by_slices(
            self,
            (self._stored if writes else self._read_as).name,
            [int(side) for side in self._array.shape],
            chunk or chunk_of(self._array, writes),
        )

    def read(self, key: Key) -> Array:
        with self._turn:
            block = np.asanyarray(self._array[key])
        if block.shape != shape_of(key):
            raise IoError(f"the array gave a block of {block.shape} for the slices {key}.")
        if not np.can_cast(block.dtype, self._read_as):
            raise IoError(f"the array gave a block of {block.dtype}, and not {self._read_as}.")
        block = block.astype(self._read_as, copy=False)
        if np.ma.is_masked(block) and self._read_as.kind != "f":
            raise IoError("the array gave masked integers without notice. Make it of floats.")
        return np.ascontiguousarray(
            np.ma.filled(block, np.nan) if np.ma.is_masked(block) else block
        )

    def write(self, key: Key, cells: bytearray) -> None:
        block = np.frombuffer(cells, self._stored).reshape(shape_of(key))
        with self._turn:
            self._array[key] = masked(block, self._nodata) if self.is_masked else block


def shape_of(key: Key) -> tuple[int, ...]:
    return tuple(len(range(part.start, part.stop, part.step)) for part in key)


def masked(cells: Array, nodata: float | None) -> Array:
    is_missing = np.isnan(cells) if nodata is None or nodata != nodata else cells == nodata
    return np.ma.masked_array(cells, is_missing)


def in_memory(array: Array) -> _native.Array:
    name = cell_type(array.dtype).name
    return _native.array_in_memory(array, address_of(array), name, array.shape, array.strides)


def for_reading(
    array: Any, lock: threading.Lock, chunk: list[int] | None = None
) -> tuple[_native.Array, bool]:
    """The library's array, and whether its slices are masked arrays."""
    is_plain = isinstance(array, np.ndarray) and array.dtype.isnative
    if is_plain and np.ma.getmask(array) is np.ma.nomask:
        return in_memory(array), np.ma.isMaskedArray(array)
    blocks = Blocks(array, lock)
    return blocks.native(False, chunk), blocks.is_masked


def for_writing(array: Any, lock: threading.Lock, nodata: float | None) -> _native.Array:
    if isinstance(array, np.ndarray):
        if not array.flags.writeable:
            raise UsageError("an output's array is read-only.")
        if any(
            side > 1 and step == 0 for side, step in zip(array.shape, array.strides, strict=True)
        ):
            raise UsageError("an output's array is broadcast, so its cells are not distinct.")
        if array.dtype.isnative and array.dtype != bool and not np.ma.isMaskedArray(array):
            return in_memory(array)
    return Blocks(array, lock, nodata).native(True)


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
        names = [name for name in (one.filename, other.filename) if name and os.path.exists(name)]
        if len(names) < 2 or not os.path.samefile(*names):
            return False
        first, second = bytes_in_file(one), bytes_in_file(other)
        return first.start < second.stop and second.start < first.stop
    # Each of these opens a new handle to a dataset each time that it is asked.
    package = package_of(one) if type(one) is type(other) else None
    if package == "zarr":
        return str(one.store_path) == str(other.store_path)
    return one is other or (package in ("h5py", "chunkrun") and bool(one == other))
