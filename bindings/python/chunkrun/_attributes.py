"""Attributes, to and from the library's three kinds: a text, texts, and numbers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from chunkrun._arrays import cell_type


def to_native(value: object) -> Any:
    """None if it is of no such kind."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, str):
        return str(value)
    is_flat = not isinstance(value, list | tuple) or all(np.isscalar(each) for each in value)
    array = np.asarray(value if is_flat else None)
    if array.ndim <= 1 and array.dtype.kind == "U":
        return array.ravel().tolist()
    if array.ndim > 1 or array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        return None
    numbers = array.astype(cell_type(array.dtype))
    return numbers.dtype.name, numbers.tobytes()


def all_to_native(attributes: Mapping[Any, object]) -> dict[str, Any]:
    converted = {str(name): to_native(value) for name, value in attributes.items()}
    return {name: value for name, value in converted.items() if value is not None}


def from_native(value: Any) -> Any:
    """One number is a NumPy scalar, and several are an array."""
    if not isinstance(value, tuple):
        return value
    numbers = np.frombuffer(value[1], value[0])
    return numbers[0] if numbers.size == 1 else numbers.copy()
