"""A whole job, between arrays and files."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from chunkrun import _arrays, _keywords, _native
from chunkrun._errors import UsageError
from chunkrun._grid import Grid, native_of
from chunkrun._inputs import Input, input_of, is_data_array
from chunkrun._keywords import JobOptions
from chunkrun._process import PROCESS, wait_for, warn
from chunkrun._result import Result
from chunkrun._stencil import StencilLike, added_records, stencil_of, step_keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ArrayOutput:
    """An array of the caller's, or a new one, that the library fills. Its threads call this."""

    def __init__(self, given: Any, lock: threading.Lock, nodata: dict[str, float]) -> None:
        self.array = given
        self.is_new = given is None
        self.name = ""
        self.labels: Any = None
        self.nodata: float | None = None
        self._lock = lock
        self._nodata_by_name = nodata
        self._growing_axis = 0

    def begin(
        self, name: str, shape: list[int], dtype: str, growing_axis: int | None, labels: Any
    ) -> _native.Array:
        self.name, self.labels, self._growing_axis = name, labels, growing_axis or 0
        self.nodata = self._nodata_by_name.get(name, self._nodata_by_name.get(""))
        if self.is_new:
            self.array = np.empty(shape, dtype)
        return _arrays.for_writing(self.array, self._lock, self.nodata)

    def truncate(self, length: int) -> None:
        if isinstance(self.array, np.ndarray):
            self.array = self.array[(slice(None),) * self._growing_axis + (slice(length),)]


def by_name(given: Any) -> dict[str, Any]:
    """What is not a mapping is for the default field, whose name is empty."""
    if not isinstance(given, Mapping):
        return {"": given}
    return {_keywords.text(name): each for name, each in given.items()}


def targets_of(out: Any, defaults: list[str], keywords: dict[str, Any]) -> dict[str, Any]:
    """Where each output goes. None stands for a new array."""
    if out is None:
        targets = dict.fromkeys(defaults)
    elif isinstance(out, list | tuple | set):
        targets = by_name(dict.fromkeys(out))
    else:
        targets = by_name(out)
    if "checkpoint" not in keywords:
        receivers = [spec.partition("=")[0].strip() for spec in keywords.get("receivers", [])]
        for name in added_records(keywords) + receivers:
            targets.setdefault(name, None)
    return targets


def require_distinct(inputs: Mapping[str, Input], outputs: Mapping[str, ArrayOutput]) -> None:
    taken = [(each.cells, "an input, and inputs are never modified") for each in inputs.values()]
    for name, output in outputs.items():
        if output.is_new:
            continue
        for cells, what in taken:
            if _arrays.share_cells(cells, output.array):
                raise UsageError(f"the output {name!r} overlaps {what}. Give it another array.")
        taken.append((output.array, "another output"))


def check_checkpoints(keywords: Mapping[str, Any]) -> None:
    for name in ("checkpoint_every", "resume", "time_limit"):
        if keywords.get(name) and "checkpoint" not in keywords:
            raise UsageError(f"{name} needs a folder for the checkpoints. Give checkpoint too.")


def progress_of(keywords: Mapping[str, Any]) -> Any:
    return keywords.get("progress", not keywords.get("quiet"))


def warn_if_unfinished(result: Result) -> None:
    report = result.report
    if report.get("checkpoints", {}).get("stopped"):
        warn("stopped for the time limit, with a checkpoint. Pass resume=True to go on.")
    elif report.converged is False:
        warn(f"the stop test did not hold within {report.steps} steps.")


def run_job(
    stencil: StencilLike | None, inputs: Any, out: Any, options: Mapping[str, object]
) -> tuple[Result, list[ArrayOutput]]:
    keywords = _keywords.checked(options, JobOptions)
    check_checkpoints(keywords)
    step_keywords(keywords)
    devices = PROCESS.devices()
    lock = threading.Lock()
    given = {} if inputs is None else by_name(inputs)
    sources = {name: input_of(name, each, lock) for name, each in given.items()}
    if stencil is None:
        defaults = list(given)
        keywords.setdefault("steps", 0)
    else:
        parsed = stencil_of(stencil)
        defaults = parsed.outputs
        keywords |= {"stencil": parsed._native, "history": f"chunkrun.run({parsed.origin!r})"}
    targets = targets_of(out, defaults, keywords)
    nodata = dict(keywords.get("nodata", []))
    arrays = {
        name: ArrayOutput(target.variable if is_data_array(target) else target, lock, nodata)
        for name, target in targets.items()
        if not _keywords.is_file(target) and not isinstance(target, Grid)
    }
    require_distinct(sources, arrays)

    def spec_of(name: str, call: _native.Call) -> _native.Spec:
        if name in arrays:
            return _native.output_to_array(name, arrays[name], call)
        if isinstance(targets[name], Grid):
            return native_of(targets[name]).as_output(name)
        return _native.spec_in_file(name, _keywords.file_name(targets[name]))

    def work(call: _native.Call) -> str:
        keywords["inputs"] = [each.spec for each in sources.values()]
        keywords["out"] = [spec_of(name, call) for name in targets]
        return _native.run_job(devices, keywords, call)

    report = wait_for(
        work, progress=progress_of(keywords), always_finishes="checkpoint" in keywords
    )
    is_masked = any(each.is_masked for each in sources.values())
    for name, output in arrays.items():
        is_wrapped = is_masked and output.is_new
        targets[name] = _arrays.masked(output.array, output.nodata) if is_wrapped else output.array
    result = Result(targets, report)
    if "" in targets:
        saved = [output["name"] for output in result.report.outputs]
        targets[next((name for name in saved if name not in targets), "u")] = targets.pop("")
    warn_if_unfinished(result)
    return result, list(arrays.values())


def run(
    stencil: StencilLike | None,
    inputs: Any = None,
    *,
    out: Any = None,
    **options: Unpack[JobOptions],
) -> Result:
    """Runs a stencil on arrays or files of any size, within the memory budgets.

    Args:
        stencil: A built-in's name, a stencil's text, a Path, a Stencil or a decorated function.
            None copies the inputs.
        inputs: A mapping from fields, or one input for the default field. Each is an array, a
            `FILE[:/DATASET][SLICE]`, a Grid, or anything with `shape`, `dtype` and slicing. With
            more than two axes, the stencil runs on each 2D slice. Inputs are never changed.
        out: A mapping from fields, records and receivers to where they go: a file, an array, a
            Grid, or None for a new array. A list of names asks for new arrays, and anything else
            takes the default output. By default each field that the stencil assigns is a new array.
        **options: The command's, with underscores: `steps`, `params`, `boundary`, `until`,
            `device_memory`, `host_memory`, `dtype`, `force` and so on. The Python guide lists them.

    Returns:
        A mapping of the outputs, whose `report` is what the command's `--json` prints.

    Raises:
        UsageError: The request was refused, and nothing has changed.
    """
    return run_job(stencil, inputs, out, options)[0]
