"""Importing this gives each DataArray and Dataset the accessor `.chunkrun`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray

from chunkrun import _keywords, _labels
from chunkrun._algorithms import Problem, run_coarsen, run_drain, run_label, run_solve
from chunkrun._errors import UsageError
from chunkrun._jobs import by_name, run_job
from chunkrun._keywords import (
    CoarsenOptions,
    DrainOptions,
    JobOptions,
    LabelOptions,
    Shape,
    SolveOptions,
)
from chunkrun._outputs import ArrayOutput
from chunkrun._result import Result
from chunkrun._stencil import StencilLike, stencil_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["DataArrayAccessor", "DatasetAccessor"]


def other_inputs(inputs: object) -> dict[str, Any]:
    return (
        {} if inputs is None else by_name(_keywords.converted("inputs", inputs, _keywords.mapping))
    )


def fields_read(stencil: StencilLike | None, names: list[str]) -> list[str]:
    """A copy reads all of `names` that can be fields."""
    if stencil is None:
        return [name for name in names if name.isidentifier() and name != "None"]
    return stencil_of(stencil).inputs


def run_labelled(
    stencil: StencilLike | None, inputs: Mapping[str, Any], out: Any, options: JobOptions
) -> xarray.Dataset:
    return dataset_of(*run_job(stencil, inputs, out, options), inputs)


def dataset_of(
    result: Result, outputs: list[ArrayOutput], inputs: Mapping[str, Any]
) -> xarray.Dataset:
    dataset = xarray.Dataset()
    for output in outputs:
        if not isinstance(output.cells, np.ndarray):
            continue
        cells = output.array if isinstance(output.array, np.ndarray) else output.cells
        own = inputs.get(output.name, inputs.get(""))
        array = _labels.labelled(output.name, cells, output.labels, [*inputs.values()], own)
        if output.nodata is not None:
            array.attrs["_FillValue"] = array.dtype.type(output.nodata)
        # Snapshots and records may be at different steps, and inputs at different places.
        differing = {
            name: f"{output.name}_{name}"
            for name, each in array.coords.items()
            if name in dataset.coords and not each.variable.equals(dataset[name].variable)
        }
        dataset[output.name] = array.rename(differing) if differing else array
    dataset.encoding["report"] = result.report
    return dataset


@xarray.register_dataarray_accessor("chunkrun")
class DataArrayAccessor:
    def __init__(self, array: xarray.DataArray) -> None:
        self._array = array

    def run(
        self,
        stencil: StencilLike | None,
        inputs: Mapping[str, Any] | None = None,
        *,
        out: Any = None,
        **options: Unpack[JobOptions],
    ) -> xarray.Dataset:
        """As chunkrun.run, on its last dimensions, with cell sizes from its coordinates.

        It is the field of its own name if the stencil reads one, and otherwise the default.
        `inputs` gives any others. The Dataset has the outputs that are in memory, with their
        coordinates, attributes and CRS, and the report as `encoding["report"]`.
        """
        others = other_inputs(inputs)
        name = str(self._array.name)
        is_named = name in fields_read(stencil, [name]) and name not in others
        return run_labelled(stencil, {name if is_named else "": self._array} | others, out, options)

    def solve(
        self,
        problem: Problem,
        inputs: Mapping[str, Any] | None = None,
        *,
        out: Any = None,
        **options: Unpack[SolveOptions],
    ) -> xarray.Dataset:
        """As chunkrun.solve with this as `u`, and with a Dataset as run() gives."""
        given = {"": self._array} | other_inputs(inputs)
        return dataset_of(*run_solve(problem, given, out, options), given)

    def coarsen(
        self, by: Shape, *, out: Any = None, **options: Unpack[CoarsenOptions]
    ) -> xarray.Dataset:
        """As chunkrun.coarsen, with a Dataset as run() gives, whose coordinates are the blocks'."""
        # The library's copy of a grid mapping has the new transform.
        outdated = [key for key, each in self._array.coords.items() if "GeoTransform" in each.attrs]
        own = self._array.drop_vars(outdated)
        return dataset_of(*run_coarsen(self._array, by, out, options), {"": own})

    def drain(self, *, out: Any = None, **options: Unpack[DrainOptions]) -> xarray.Dataset:
        """As chunkrun.drain, with a Dataset as run() gives."""
        return dataset_of(*run_drain(self._array, out, options), {"filled": self._array})

    def label(self, *, out: Any = None, **options: Unpack[LabelOptions]) -> xarray.Dataset:
        """As chunkrun.label, with a Dataset as run() gives."""
        return dataset_of(*run_label(self._array, out, options), {"cells": self._array})


@xarray.register_dataset_accessor("chunkrun")
class DatasetAccessor:
    def __init__(self, dataset: xarray.Dataset) -> None:
        self._dataset = dataset

    def run(
        self,
        stencil: StencilLike | None,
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
        grids = [str(name) for name, each in dataset.data_vars.items() if each.ndim >= 2]
        read = fields_read(stencil, grids)
        fields = {name: name for name in read if name in dataset.data_vars}
        fields |= other_inputs(inputs)
        if not fields:
            if len(grids) != 1:
                raise UsageError(
                    f"no field is named as one of the grids {grids}. Say which is which, as in "
                    "{field: variable}."
                )
            fields = {"": grids[0]}
        for each in fields.values():
            if isinstance(each, str) and each.isidentifier() and each not in dataset:
                raise UsageError(f"the Dataset has no variable {each!r}. Its grids are {grids}.")
        given = {
            field: dataset[each] if isinstance(each, str) and each in dataset else each
            for field, each in fields.items()
        }
        return run_labelled(stencil, given, out, options).assign_attrs(dataset.attrs)
