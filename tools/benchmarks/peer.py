"""What every peer provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from workloads import Reader

# NumPy arrays of float32, by the names of their fields.
Fields = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    size: int
    steps: int
    budget: int
    """The device memory in bytes of a run that pages."""


@dataclass(frozen=True)
class Peer:
    """Only `advance` counts as compute. It returns `u` once the steps are really done."""

    name: str
    load: Callable[[Fields], Any]
    advance: Callable[[Any, int], Any]
    unload: Callable[[Any], Any]


def padded_reader(arrays: Fields, pad: Callable[[Any], Any], radius: int) -> Reader:
    """Reads whole arrays. Only `u` is ever read at an offset."""
    padded = pad(arrays["u"])
    rows, cols = arrays["u"].shape

    def at(field: str, dy: int, dx: int) -> Any:
        if dy == dx == 0:
            return arrays[field]
        return padded[radius + dy : radius + dy + rows, radius + dx : radius + dx + cols]

    return at
