"""Arrays that last, and can be changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from chunkrun import _keywords, _native
from chunkrun._errors import UsageError
from chunkrun._grid import Grid, native_of
from chunkrun._indexing import select
from chunkrun._inputs import input_of
from chunkrun._keywords import DecodeOptions, FileName, Format
from chunkrun._manager import Manager
from chunkrun._process import pass_on_warnings, wait_for, warn
from chunkrun._stored_array import Attributes, OpenStore, StoredArray

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class StoreOptions(TypedDict, total=False):
    host_memory: _keywords.Size | None
    wait: float | None


class UpdateOptions(StoreOptions, total=False):
    raw: bool
    align: Literal["auto", "position"] | None


class Store(Mapping[str, StoredArray]):
    """A Zarr store or HDF5 file, as a mapping from the paths of its arrays.

    Reads see its changes at once, and others see them all together after commit(). What is not
    committed is discarded, with a warning if it is closed so. Open one with open_store.
    """

    def __init__(self, native: _native.Store, path: str, warnings: _native.Call) -> None:
        self._store = OpenStore(native, path, warnings)
        self.attrs = Attributes(self._store, "/")
        pass_on_warnings(warnings)

    def __getitem__(self, name: str) -> StoredArray:
        array = StoredArray(self._store, name)
        if array.name not in (names := list(self)):
            raise KeyError(f"the store has no array {name!r}. It has {names}.")
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._store.get().arrays())

    def __len__(self) -> int:
        return len(self._store.get().arrays())

    def attributes(self, owner: str) -> Attributes:
        """Those of a group or an array. The root's are `attrs` too."""
        return Attributes(self._store, owner)

    def add(
        self,
        name: str,
        shape: Sequence[int] | int,
        dtype: DTypeLike = "float32",
        *,
        dimensions: Sequence[str] = (),
        nodata: float | None = None,
        compress: str | None = None,
        chunks: Sequence[int] | int = (),
    ) -> StoredArray:
        """Adds an array, whose cells start as `nodata` or else 0. Groups are made as needed."""
        keywords = _keywords.checked({"compress": compress}) | {
            "shape": [_keywords.count(side) for side in np.ravel(shape)],
            "dtype": _keywords.type_name(dtype),
            "dimensions": _keywords.texts("")(dimensions),
            "chunks": [_keywords.count(side) for side in np.ravel(chunks)],
        }
        if nodata is not None:
            keywords["nodata"] = _keywords.converted("nodata", nodata, _keywords.number)
        array = StoredArray(self._store, name)
        self._store.change(lambda store: store.add(array.name, keywords))
        return array

    def remove(self, name: str) -> None:
        self._store.change(lambda store: store.remove(_keywords.text(name)))

    def _grid_keywords(self, name: str, index: Any, options: DecodeOptions) -> dict[str, Any]:
        keywords = _keywords.checked(options, DecodeOptions)
        if index is not Ellipsis:
            keywords["slice"] = select(index, self[name].shape).text()
        return keywords

    def attach(
        self, manager: Manager, name: str, index: Any = ..., **options: Unpack[DecodeOptions]
    ) -> Grid:
        """A grid of the 2D slice or the volume that `index` leaves, which is read as it is needed.

        It keeps the cells that the array has now. Missing cells are NaN, unless it is `raw`.
        """
        if not isinstance(manager, Manager):
            raise TypeError("attach takes a Manager, and then the array's name")
        return manager._attach_stored(self[name], self._grid_keywords(name, index, options))

    def write(self, name: str, grid: Grid, index: Any = ..., *, raw: bool = False) -> None:
        """Gives the array a grid's cells. If it was attached here, only changed tiles cost."""
        keywords, native = self._grid_keywords(name, index, {"raw": raw}), native_of(grid)
        self._store.change(
            lambda store: wait_for(
                lambda _: store.write(name, native, keywords), grid._warnings, always_finishes=True
            )
        )

    def commit(self) -> None:
        """Makes all the changes, to all its arrays, or none."""
        store = self._store.get()
        wait_for(lambda _: store.commit(), self._store.warnings, always_finishes=True)
        self._store.has_changes = False

    def discard(self) -> None:
        self._store.get().discard()
        self._store.has_changes = False

    def close(self) -> None:
        """Lets other writers in, and discards what is not committed."""
        self._store.close()
        if self._store.has_changes:
            self._store.has_changes = False
            warn("the store was closed with changes that were not committed. They are discarded.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self._store.has_changes &= kind is None
        self.close()


def open_store(
    path: FileName, access: Literal["read", "write"] = "read", **options: Unpack[StoreOptions]
) -> Store:
    """Opens a file of any format to read, or a Zarr store or HDF5 file to write.

    A second writer is refused. `wait` is the seconds that a commit waits for a store's readers.
    """
    if access not in ("read", "write"):
        raise UsageError(f"access is 'read' or 'write', not {access!r}.")
    keywords, call = _keywords.checked(options, StoreOptions), _native.Call()
    name = _keywords.file_name(path)
    return Store(_native.open_store(name, access == "write", keywords, call), name, call)


def create_store(
    path: FileName, format: Format | None = None, **options: Unpack[StoreOptions]
) -> Store:
    """Makes an empty store, which must not exist, and opens it for writing."""
    keywords = _keywords.checked(options, StoreOptions) | _keywords.checked({"format": format})
    name, call = _keywords.file_name(path), _native.Call()
    return Store(_native.create_store(name, keywords, call), name, call)


def update(target: FileName, source: Any, **options: Unpack[UpdateOptions]) -> None:
    """Replaces the cells of `FILE[:/DATASET][SLICE]` with those of any input, all or nothing."""
    keywords = _keywords.checked(options, UpdateOptions)
    into = _native.spec_in_file("", _keywords.file_name(target))
    spec = input_of("", source).spec
    wait_for(lambda call: _native.update(into, spec, keywords, call), always_finishes=True)
