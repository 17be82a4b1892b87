"""A whole job, between arrays and files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from chunkrun import _arrays, _keywords, _native
from chunkrun._errors import UsageError
from chunkrun._grid import Grid, native_of
from chunkrun._inputs import input_of, is_data_array
from chunkrun._keywords import JobOptions
from chunkrun._outputs import ArrayOutput, require_distinct
from chunkrun._process import PROCESS, wait_for, warn
from chunkrun._result import Result
from chunkrun._stencil import StencilLike, added_records, stencil_of, step_keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack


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
        targets = dict.fromkeys(_keywords.converted("out", out, _keywords.texts("")))
    elif isinstance(out, str) and out in defaults:
        raise UsageError(f"out={out!r} would be a file. Give [{out!r}], or './{out}' for the file.")
    else:
        targets = by_name(out)
    if "checkpoint" not in keywords:
        receivers = [spec.partition("=")[0].strip() for spec in keywords.get("receivers", [])]
        for name in added_records(keywords) + receivers:
            targets.setdefault(name, None)
    return targets


def check_files(targets: Mapping[str, Any], keywords: Mapping[str, Any]) -> None:
    for name in ("compress", "format"):
        if name in keywords and not any(map(_keywords.is_file, targets.values())):
            raise UsageError(f"{name} is for files, and `out` names none.")


def in_first_order(inputs: dict[str, Any]) -> dict[str, Any]:
    """DataArrays are matched by the names of their dimensions, as in xarray."""
    labelled = [each for each in inputs.values() if is_data_array(each)]
    return {
        name: each.transpose(..., *(axis for axis in labelled[0].dims if axis in each.dims))
        if is_data_array(each) and set(labelled[0].dims[-2:]) <= set(each.dims)
        else each
        for name, each in inputs.items()
    }


def check_checkpoints(keywords: Mapping[str, Any]) -> None:
    for name in ("checkpoint_every", "resume", "time_limit"):
        if keywords.get(name) and "checkpoint" not in keywords:
            raise UsageError(f"{name} needs a folder for the checkpoints. Give checkpoint too.")


def progress_of(keywords: Mapping[str, Any]) -> Any:
    return keywords.get("progress", not keywords.get("quiet"))


def warn_if_unfinished(result: Result, advice: str) -> None:
    report = result.report
    if report.get("checkpoints", {}).get("stopped"):
        warn("stopped for the time limit, with a checkpoint. Pass resume=True to go on.")
    elif report.converged is False:
        warn(f"the stop test did not hold within {report.steps} steps.{advice}")


def run_between(
    job: Callable[[_native.Devices, dict[str, Any], _native.Call], str],
    inputs: Mapping[str, Any],
    targets: dict[str, Any],
    keywords: dict[str, Any],
) -> tuple[Result, list[ArrayOutput]]:
    """Runs one of the library's jobs from `inputs` to what targets_of() gives."""
    devices = PROCESS.devices()
    check_files(targets, keywords)
    turns = _arrays.Turns()
    sources = {name: input_of(name, each, turns) for name, each in inputs.items()}
    arrays = {
        name: ArrayOutput(target, turns)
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
        return job(devices, keywords, call)

    try:
        saves_work = "checkpoint" in keywords
        report = wait_for(work, progress=progress_of(keywords), always_finishes=saves_work)
    except BaseException:
        # After an interrupt, the reads that are queued need not be made.
        turns.is_cancelled = True
        raise
    is_masked = any(each.is_masked for each in sources.values())
    for name, output in arrays.items():
        is_wrapped = is_masked and output.is_new
        targets[name] = _arrays.masked(output.array, output.nodata) if is_wrapped else output.array
    result = Result(targets, report)
    if "" in arrays:
        targets[arrays[""].name] = targets.pop("")
    elif "" in targets:
        saved = [output["name"] for output in result.report.outputs]
        targets[next((name for name in saved if name not in targets), "u")] = targets.pop("")
    return result, list(arrays.values())


def run_job(
    stencil: StencilLike | None, inputs: Any, out: Any, options: Mapping[str, object]
) -> tuple[Result, list[ArrayOutput]]:
    keywords = _keywords.checked(options, JobOptions)
    check_checkpoints(keywords)
    step_keywords(keywords)
    given = {} if inputs is None else by_name(inputs)
    if len(given) > 1 and keywords.get("align") != "position":
        given = in_first_order(given)
    for each in given.values():
        if len(getattr(each, "shape", (0, 0))) < 2:
            raise UsageError(f"an input has two or more axes, and not the shape {each.shape}.")
    if stencil is None:
        defaults = list(given)
        keywords.setdefault("steps", 0)
    else:
        parsed = stencil_of(stencil)
        defaults = parsed.outputs
        keywords |= {"stencil": parsed._native, "history": f"chunkrun.run({parsed.origin!r})"}
    targets = targets_of(out, defaults, keywords)
    result, arrays = run_between(_native.run_job, given, targets, keywords)
    # Reading the report would be a large part of a small job.
    if {"until", "checkpoint"} & keywords.keys() or (stencil and parsed._native.has_stop_test()):
        warn_if_unfinished(result, parsed._native.better_job() if stencil else "")
    return result, arrays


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
