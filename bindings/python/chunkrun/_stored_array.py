"""An open store's arrays and attributes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, TypeVar

import numpy as np

from chunkrun import _attributes, _keywords, _native
from chunkrun._arrays import Array
from chunkrun._indexing import Selection, Sliced
from chunkrun._places import address_of
from chunkrun._process import Handle, pass_on_warnings

Value = TypeVar("Value")


class OpenStore(Handle[_native.Store]):
    def __init__(self, native: _native.Store, path: str, warnings: _native.Call) -> None:
        super().__init__(native, "the store")
        self.path = os.path.abspath(path)
        self.warnings = warnings
        self.has_changes = False

    def change(self, work: Callable[[_native.Store], Value]) -> Value:
        value = work(self.get())
        self.has_changes = True
        pass_on_warnings(self.warnings)
        return value


class Attributes(MutableMapping[str, Any]):
    """Those of an array or a group. Each is a string, a list of strings, or numbers."""

    def __init__(self, store: OpenStore, owner: str) -> None:
        self._store = store
        self._owner = owner

    def _all(self) -> dict[str, Any]:
        return self._store.get().attributes(self._owner)

    def __getitem__(self, name: str) -> Any:
        return _attributes.from_native(self._all()[name])

    def __setitem__(self, name: str, value: object) -> None:
        native = _attributes.to_native(value)
        if native is None:
            raise TypeError(f"an attribute is text or a row of numbers, not {value!r}")
        key = _keywords.text(name)
        self._store.change(lambda store: store.set_attribute(self._owner, key, native))

    def __delitem__(self, name: str) -> None:
        if name not in self._all():
            raise KeyError(name)
        self._store.change(lambda store: store.remove_attribute(self._owner, name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def __repr__(self) -> str:
        return repr(dict(self))


class StoredArray(Sliced):
    """An array in a Store. Indexing reads and writes its stored numbers, exactly."""

    def __init__(self, store: OpenStore, name: str) -> None:
        self._store = store
        self._path = store.path
        self.name = "/" + _keywords.text(name).lstrip("/")
        self.attrs = Attributes(store, self.name)

    def _describe(self) -> tuple[list[int], str, list[int], list[str]]:
        return self._store.get().describe(self.name)

    def _neighbours(self) -> dict[str, StoredArray]:
        """The arrays of its group, by their last names."""
        group = self.name.rpartition("/")[0]
        parts = (path.rpartition("/") for path in self._store.get().arrays())
        return {
            name: StoredArray(self._store, f"{group}/{name}")
            for its, _, name in parts
            if its == group
        }

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._describe()[0])

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._describe()[1])

    @property
    def chunks(self) -> tuple[int, ...] | None:
        return tuple(self._describe()[2]) or None

    @property
    def dimensions(self) -> tuple[str, ...]:
        """A name for each axis, which is empty where it has none."""
        return tuple(self._describe()[3])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StoredArray):
            return NotImplemented
        return (self._store, self.name) == (other._store, other.name)

    def __hash__(self) -> int:
        return hash((self._store, self.name))

    def __repr__(self) -> str:
        return f"<chunkrun.StoredArray {self.name!r} of {self.shape} {self.dtype}>"

    def _copy(self, store: _native.Store, selection: Selection, cells: Array, writes: bool) -> None:
        store.copy_cells(
            self.name, selection.text(), address_of(cells), cells.nbytes, cells.dtype.name, writes
        )

    def _read(self, selection: Selection, cells: Array) -> None:
        self._copy(self._store.get(), selection, cells, False)
        pass_on_warnings(self._store.warnings)

    def _write(self, selection: Selection, cells: Array) -> None:
        self._store.change(lambda store: self._copy(store, selection, cells, True))
