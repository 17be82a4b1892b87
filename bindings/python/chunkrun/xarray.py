"""Importing this gives each DataArray and Dataset the accessor `.chunkrun`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray

from chunkrun import _labels
from chunkrun._errors import UsageError
from chunkrun._jobs import by_name, run_job
from chunkrun._keywords import JobOptions
from chunkrun._stencil import StencilLike, stencil_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["DataArrayAccessor", "DatasetAccessor"]


def run_labelled(
    stencil: StencilLike, inputs: Mapping[str, Any], out: Any, options: JobOptions
) -> xarray.Dataset:
    result, outputs = run_job(stencil, inputs, out, options)
    dataset = xarray.Dataset()
    for output in outputs:
        if not isinstance(output.array, np.ndarray):
            continue
        own = inputs.get(output.name, inputs.get(""))
        array = _labels.labelled(output.name, output.array, output.labels, [*inputs.values()], own)
        # Snapshots and records may be at different steps, and inputs at different places.
        differing = {
            name: f"{output.name}_{name}"
            for name, each in array.coords.items()
            if name in dataset.coords and not each.variable.equals(dataset[name].variable)
        }
        dataset[output.name] = array.rename(differing) if differing else array
    dataset.encoding["report"] = result.report
    return dataset


@xarray.register_dataarray_accessor("chunkrun")  # type: ignore[no-untyped-call]
class DataArrayAccessor:
    def __init__(self, array: xarray.DataArray) -> None:
        self._array = array

    def run(
        self,
        stencil: StencilLike,
        inputs: Mapping[str, Any] | None = None,
        *,
        out: Any = None,
        **options: Unpack[JobOptions],
    ) -> xarray.Dataset:
        """As chunkrun.run, on its last two dimensions, with cell sizes from its coordinates.

        It is the field of its own name if the stencil reads one, and otherwise the default.
        `inputs` gives any others. The Dataset has the outputs that are in memory, with their
        coordinates, attributes and CRS, and the report as `encoding["report"]`.
        """
        others = by_name(inputs or {})
        name = str(self._array.name)
        is_named = name in stencil_of(stencil).inputs and name not in others
        return run_labelled(stencil, {name if is_named else "": self._array} | others, out, options)


@xarray.register_dataset_accessor("chunkrun")  # type: ignore[no-untyped-call]
class DatasetAccessor:
    def __init__(self, dataset: xarray.Dataset) -> None:
        self._dataset = dataset

    def run(
        self,
        stencil: StencilLike,
        inputs: Mapping[str, Any] | None = None,
        *,
        out: Any = None,
        **options: Unpack[JobOptions],
    ) -> xarray.Dataset:
        """As a DataArray's. Each field that the stencil reads is the variable of its name.

        `inputs` maps other fields to the names of variables, or to any input. With no match, the
        only grid is the default field.
        """
        dataset = self._dataset
        # Unless it is opened with decode_coords="all", a file's CRS is among its data variables.
        mappings = {str(each.attrs.get("grid_mapping")) for each in dataset.data_vars.values()}
        dataset = dataset.set_coords([name for name in mappings if name in dataset.data_vars])
        fields = {name: name for name in stencil_of(stencil).inputs if name in dataset.data_vars}
        fields |= by_name(inputs or {})
        if not fields:
            grids = [str(name) for name, each in dataset.data_vars.items() if each.ndim >= 2]
            if len(grids) != 1:
                raise UsageError(
                    f"no field is named as one of the grids {grids}. Say which is which, as in "
                    "{field: variable}."
                )
            fields = {"": grids[0]}
        given = {
            field: dataset[each] if isinstance(each, str) and each in dataset else each
            for field, each in fields.items()
        }
        return run_labelled(stencil, given, out, options).assign_attrs(dataset.attrs)
