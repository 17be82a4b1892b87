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
    if variable.dtype.kind in "MmO" and not all(isinstance(v, str) for v in variable.values.flat):
        try:
            variable = xarray.conventions.encode_cf_variable(variable.to_base_variable())
        except (TypeError, ValueError, NotImplementedError):
            return None
    values: Any
    if variable.dtype.kind in "biuf":
        values = _arrays.for_reading(cells_of(variable)[0], lock)[0]
    elif variable.ndim <= 1 and all(isinstance(v, str | bytes) for v in variable.values.flat):
        values = [str(text) for text in variable.values.astype(str).flat]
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


def coordinate_of(companion: Any, sizes: Mapping[Hashable, int]) -> xarray.Variable:
    _, dimensions, attributes, read = companion
    values = read()
    values = np.frombuffer(values[1], values[0]) if isinstance(values, tuple) else values
    # A run that stopped early has fewer steps.
    part = tuple(slice(sizes[name]) for name, _ in dimensions)
    return xarray.Variable(
        [name for name, _ in dimensions],
        np.array(np.reshape(values, [side for _, side in dimensions])[part]),
        {name: _attributes.from_native(value) for name, value in attributes.items()},
    )


def with_coordinates(array: xarray.DataArray, inputs: list[Any], labels: Any) -> xarray.DataArray:
    """The inputs' own keep their indexes and types. The library has the rest, such as steps."""
    for place, source in enumerate(inputs):
        if not isinstance(source, xarray.DataArray):
            continue
        # Any input but the first may have been turned to line up with it.
        turned = set(source.dims[-2:] if place > 0 else ())
        unwanted = [
            name
            for name, each in source.coords.items()
            if name in array.coords
            or turned & set(each.dims)
            or not each.sizes.items() <= array.sizes.items()
        ]
        array = array.assign_coords(source.coords.to_dataset().drop_vars(unwanted).coords)
    others = {
        each[0]: coordinate_of(each, array.sizes)
        for each in labels[2]
        if each[0] not in array.coords and all(name in array.dims for name, _ in each[1])
    }
    return array.assign_coords(others)


def labelled(name: str, cells: Any, labels: Any, inputs: list[Any], own: Any) -> xarray.DataArray:
    """An output, with those attributes that still hold of `own`, the input of its field."""
    dimensions, attributes, _, _ = labels
    originals = own.attrs if isinstance(own, xarray.DataArray) else {}
    attrs = {k: v for k, v in originals.items() if _attributes.to_native(v) is None}
    for key, value in attributes.items():
        is_same = key in originals and _attributes.to_native(originals[key]) == value
        attrs[key] = originals[key] if is_same else _attributes.from_native(value)
    attrs.pop("coordinates", None)
    mapping = attrs.pop("grid_mapping", None)
    names = [given or f"dim_{axis}" for axis, (given, _) in enumerate(dimensions)]
    array = with_coordinates(xarray.DataArray(cells, None, names, name, attrs), inputs, labels)
    if mapping:
        array.encoding["grid_mapping"] = mapping
    return array
