"""xarray's dimensions, coordinates and attributes, to and from the library's."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray

from chunkrun import _arrays, _attributes

# xarray does not apply these, and keeps them through unpacking and arithmetic that outdate them.
RANGES = ("valid_range", "valid_min", "valid_max")


def cells_of(variable: xarray.Variable) -> tuple[Any, list[int] | None]:
    """What to read, and the chunks of its file. Its `data` would load a lazy variable whole."""
    if variable.chunks is not None or isinstance(variable._data, np.ndarray):
        return variable.data, None
    chunks = variable.encoding.get("preferred_chunks", {})
    chunk = [chunks.get(name) for name in variable.dims]
    return variable, chunk if all(isinstance(side, int) for side in chunk) else None


def attributes_of(variable: xarray.Variable) -> dict[str, Any]:
    return _attributes.all_to_native({k: v for k, v in variable.attrs.items() if k not in RANGES})


def dimensions_of(variable: xarray.Variable) -> list[tuple[str, int]]:
    return [(str(name), side) for name, side in variable.sizes.items()]


def companion_of(name: Hashable, variable: xarray.Variable, lock: threading.Lock) -> Any:
    """None if no file could hold it."""
    if variable.dtype.kind in "MmO" and not isinstance(np.ravel(variable.values)[0], str):
        try:
            variable = xarray.conventions.encode_cf_variable(variable.to_base_variable())
        except (TypeError, ValueError):
            return None
    values: Any
    if variable.dtype.kind in "biuf":
        values = _arrays.for_reading(cells_of(variable)[0], lock)[0]
    elif variable.ndim <= 1:
        values = [str(text) for text in np.ravel(variable.values.astype(str))]
    else:
        return None
    return str(name), dimensions_of(variable), attributes_of(variable), values


def grid_mapping_of(array: xarray.DataArray) -> str | None:
    """rioxarray's operations may keep the coordinate that has the CRS, and lose its name."""
    described = [
        str(name)
        for name, coordinate in array.coords.items()
        if {"crs_wkt", "grid_mapping_name", "spatial_ref"} & coordinate.attrs.keys()
    ]
    named = array.attrs.get("grid_mapping", array.encoding.get("grid_mapping"))
    return str(named) if named else described[0] if len(described) == 1 else None


def labels_of(array: xarray.DataArray, lock: threading.Lock) -> Any:
    attributes = attributes_of(array.variable)
    companions = [companion_of(name, each.variable, lock) for name, each in array.coords.items()]
    companions = [each for each in companions if each is not None]
    if mapping := grid_mapping_of(array):
        attributes["grid_mapping"] = mapping
    listed = [each[0] for each in companions if each[0] not in (*array.dims, mapping)]
    attributes["coordinates"] = " ".join(listed)
    return dimensions_of(array.variable), attributes, companions, {}


def labelled(
    name: str, cells: Any, labels: Any, coordinates: Mapping[Hashable, xarray.DataArray], own: Any
) -> xarray.DataArray:
    """An output, with the inputs' own coordinates, and the attributes of `own` that still hold."""
    dimensions, attributes, companions, _ = labels
    names = [given or f"dim_{axis}" for axis, (given, _) in enumerate(dimensions)]
    sizes = dict(zip(names, cells.shape, strict=True))
    coords: dict[Hashable, Any] = {
        key: each.variable
        for key, each in coordinates.items()
        if each.sizes.items() <= sizes.items()
    }
    for key, along, described, read in companions:
        axes = [axis for axis, _ in along]
        if key not in coords and set(axes) <= sizes.keys():
            values = read()
            values = np.frombuffer(values[1], values[0]) if isinstance(values, tuple) else values
            # A run that stopped early has fewer steps.
            values = np.reshape(values, [n for _, n in along])[tuple(slice(sizes[a]) for a in axes)]
            attrs = {k: _attributes.from_native(v) for k, v in described.items()}
            coords[key] = xarray.Variable(axes, values.copy(), attrs)
    originals = {} if own is None else own.attrs
    attrs = {k: v for k, v in originals.items() if _attributes.to_native(v) is None}
    for key, value in attributes.items():
        is_same = key in originals and _attributes.to_native(originals[key]) == value
        attrs[key] = originals[key] if is_same else _attributes.from_native(value)
    attrs.pop("coordinates", None)
    mapping = attrs.pop("grid_mapping", None)
    array = xarray.DataArray(cells, coords, names, name, attrs)
    if mapping:
        array.encoding["grid_mapping"] = mapping
    return array
