"""Python's arrays as the library's, without a copy of the whole."""

from __future__ import annotations

import contextlib
import functools
import numbers
import threading
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from chunkrun import _native
from chunkrun._errors import Cancelled, IoError, UsageError
from chunkrun._places import address_of, package_of, path_behind

Array: TypeAlias = "np.ndarray[Any, Any]"
Key: TypeAlias = "tuple[slice, ...]"

THREAD_SAFE_PACKAGES = {"chunkrun", "dask", "numpy", "tensorstore", "zarr"}


class Turns:
    """Lets the library's threads into a call's arrays one at a time, if any is not thread-safe.

    Dask's wait their turn too, since they may read through the same library, such as netCDF4.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._are_needed = False
        self.is_cancelled = False

    def admit(self, array: object) -> None:
        self._are_needed |= package_of(array) not in THREAD_SAFE_PACKAGES

    @contextlib.contextmanager
    def turn(self, array: object) -> Iterator[None]:
        waits = self._are_needed and package_of(array) not in THREAD_SAFE_PACKAGES - {"dask"}
        with contextlib.ExitStack() as held:
            if waits:
                held.enter_context(self._lock)
            if self.is_cancelled:
                raise Cancelled("stopped on request")
            yield


def is_sliced(given: object) -> bool:
    """Such a thing is read a block at a time, and never converted whole."""
    return all(hasattr(given, name) for name in ("shape", "dtype", "__getitem__"))


def cell_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which the library holds such cells."""
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise UsageError(f"cells must be real numbers of up to 64 bits, not {dtype}.")
    return np.dtype(dtype.name)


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

    def __init__(self, array: Any, turns: Turns) -> None:
        if any(side != side for side in array.shape):
            raise UsageError("the array's shape is not known. For dask, compute_chunk_sizes().")
        self._array = array
        self._turns = turns
        turns.admit(array)
        with turns.turn(array):
            sample = sample_of(array)
        self.is_masked = np.ma.isMaskedArray(sample)
        self.stored = cell_type(sample.dtype)
        self.read_as = np.promote_types(self.stored, np.float32 if self.is_masked else np.bool_)
        self.nodata: float | None = None

    def native(self, dtype: np.dtype[Any], chunk: list[int]) -> _native.Array:
        sides = [int(side) for side in self._array.shape]
        return _native.array_by_slices(self, dtype.name, sides, chunk)

    def read(self, key: Key) -> Array:
        with self._turns.turn(self._array):
            block = np.asanyarray(self._array[key])
        if block.shape != shape_of(key):
            raise IoError(f"the array gave a block of {block.shape} for the slices {key}.")
        if not np.can_cast(block.dtype, self.read_as):
            raise IoError(f"the array gave a block of {block.dtype}, and not {self.read_as}.")
        block = block.astype(self.read_as, copy=False)
        if np.ma.is_masked(block) and self.read_as.kind != "f":
            raise IoError("the array gave masked integers without notice. Make it of floats.")
        return np.ascontiguousarray(
            np.ma.filled(block, np.nan) if np.ma.is_masked(block) else block
        )

    def write(self, key: Key, cells: bytearray) -> None:
        block = np.frombuffer(cells, self.stored).reshape(shape_of(key))
        with self._turns.turn(self._array):
            self._array[key] = masked(block, self.nodata) if self.is_masked else block


def shape_of(key: Key) -> tuple[int, ...]:
    return tuple(len(range(part.start, part.stop, part.step)) for part in key)


def masked(cells: Array, nodata: float | None) -> Array:
    is_missing = np.isnan(cells) if nodata is None or nodata != nodata else cells == nodata
    return np.ma.masked_array(cells, is_missing)


@functools.cache
def name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works a name out anew each time."""
    return cell_type(dtype).name


def in_memory(array: Array) -> _native.Array:
    name = name_of(array.dtype)
    return _native.array_in_memory(array, address_of(array), name, array.shape, array.strides)


def for_reading(
    array: Any, turns: Turns, chunk: list[int] | None = None
) -> tuple[_native.Array, bool]:
    """The library's array, and whether its slices are masked arrays."""
    is_plain = isinstance(array, np.ndarray) and array.dtype.isnative
    if is_plain and np.ma.getmask(array) is np.ma.nomask:
        return in_memory(array), np.ma.isMaskedArray(array)
    blocks = Blocks(array, turns)
    return blocks.native(blocks.read_as, chunk or chunk_of(array, False)), blocks.is_masked


def require_writable(array: Array) -> None:
    if not array.flags.writeable:
        raise UsageError("an output's array is read-only.")
    if any(side > 1 and step == 0 for side, step in zip(array.shape, array.strides, strict=True)):
        raise UsageError("an output's array is broadcast, so its cells are not distinct.")


def for_writing(array: Any, turns: Turns, nodata: float | None) -> _native.Array:
    if isinstance(array, np.ndarray):
        require_writable(array)
    is_plain = isinstance(array, np.ndarray) and array.dtype.isnative and array.dtype != bool
    if is_plain and not np.ma.isMaskedArray(array):
        native = in_memory(array)
    else:
        blocks = Blocks(array, turns)
        if nodata is None and blocks.is_masked and blocks.stored.kind != "f":
            # A value carries the missing cells as far as the mask.
            limits = np.iinfo(blocks.stored)
            nodata = int(getattr(array, "_FillValue", limits.min or limits.max))
        blocks.nodata = nodata
        native = blocks.native(blocks.stored, chunk_of(array, True))
        # Other files hold several arrays, of which an input may be another.
        if package_of(array) == "zarr":
            native.lies_in(path_behind(array))
    if nodata is not None:
        native.set_nodata(nodata)
    return native
