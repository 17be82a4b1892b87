"""xarray's dimensions, coordinates and attributes, to and from the library's."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray

from chunkrun import _arrays, _attributes
from chunkrun._errors import UsageError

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


def companion_of(name: Hashable, variable: xarray.Variable, turns: _arrays.Turns) -> Any:
    """None if no file could hold it."""
    if variable.dtype.kind in "MmO" and not all(isinstance(v, str) for v in variable.values.flat):
        try:
            variable = xarray.conventions.encode_cf_variable(variable.to_base_variable())
        except (TypeError, ValueError, NotImplementedError):
            return None
    values: Any
    if variable.dtype.kind in "biuf":
        values = _arrays.for_reading(cells_of(variable)[0], turns)[0]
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


def with_present_transform(array: xarray.DataArray) -> xarray.DataArray:
    """Slicing outdates a rotated raster's transform, but not rioxarray's centres of its cells."""
    mapping = grid_mapping_of(array)
    if not {mapping, "xc", "yc"} <= array.coords.keys() or array["xc"].ndim != 2:
        return array
    terms: list[float] = []
    for name in ("xc", "yc"):
        centres = array[name].transpose(*array.dims[-2:])
        first = float(centres[0, 0])
        across = (float(centres[0, -1]) - first) / max(1, centres.shape[1] - 1)
        down = (float(centres[-1, 0]) - first) / max(1, centres.shape[0] - 1)
        terms += [first - (across + down) / 2, across, down]
    described = array[mapping].variable.copy()
    described.attrs.pop("GeoTransform", None)
    if min(array.shape[-2:]) > 1 and "GeoTransform" in array[mapping].attrs:
        described.attrs["GeoTransform"] = " ".join(map(repr, terms))
    return array.assign_coords({mapping: described})


def labels_of(array: xarray.DataArray, turns: _arrays.Turns) -> Any:
    array = with_present_transform(array)
    attributes = attributes_of(array.variable)
    companions = [companion_of(name, each.variable, turns) for name, each in array.coords.items()]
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


def require_same_place(name: str, target: xarray.DataArray, labels: Any) -> None:
    """An output's cells go by position, so its own labels must agree with the inputs'."""
    names = tuple(given for given, _ in labels[0])
    differs = all(names) and set(names) == set(target.dims) and names != target.dims
    for companion in labels[2]:
        index = target.indexes.get(companion[0])
        if index is not None and index.dtype.kind in "iuf" and len(companion[1]) == 1:
            values = coordinate_of(companion, dict(companion[1])).values
            differs |= values.size == index.size and not np.allclose(values, index, 1e-7, 0)
    if differs:
        raise UsageError(
            f"the DataArray for {name!r} has other coordinates than the input, or another order of "
            "dimensions. Give its `data` to fill it by position."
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
            or (name in array.dims and each.ndim == 0)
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
