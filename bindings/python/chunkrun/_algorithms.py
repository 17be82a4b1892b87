"""Jobs that are no stencils: solves, drainage, connected regions and coarsening."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from chunkrun import _keywords, _native
from chunkrun._jobs import by_name, in_first_order, run_between, targets_of
from chunkrun._keywords import CoarsenOptions, DrainOptions, LabelOptions, Shape, SolveOptions
from chunkrun._outputs import ArrayOutput
from chunkrun._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack

Problem: TypeAlias = Literal["poisson", "gap-fill"]


def only_target(out: Any, name: str, keywords: dict[str, Any]) -> dict[str, Any]:
    return {given or name: target for given, target in targets_of(out, [name], keywords).items()}


def run_solve(
    problem: Problem, inputs: Any, out: Any, options: Mapping[str, object]
) -> tuple[Result, list[ArrayOutput]]:
    keywords = _keywords.checked(options, SolveOptions)
    keywords["problem"] = _keywords.converted("problem", problem, _keywords.text)
    keywords["history"] = f"chunkrun.solve({problem!r})"
    # The others are lined up with u.
    given = dict(sorted(by_name(inputs).items(), key=lambda item: item[0] not in ("", "u")))
    if keywords.get("align") != "position":
        given = in_first_order(given)
    return run_between(_native.solve, given, only_target(out, "u", keywords), keywords)


def run_coarsen(
    cells: Any, by: Shape, out: Any, options: Mapping[str, object]
) -> tuple[Result, list[ArrayOutput]]:
    keywords = _keywords.checked(options, CoarsenOptions) | {"history": "chunkrun.coarsen()"}
    keywords["by"] = _keywords.converted("by", by, _keywords.shape)
    return run_between(_native.coarsen, {"": cells}, only_target(out, "u", keywords), keywords)


def run_drain(
    dem: Any, out: Any, options: Mapping[str, object]
) -> tuple[Result, list[ArrayOutput]]:
    keywords = _keywords.checked(options, DrainOptions) | {"history": "chunkrun.drain()"}
    targets = targets_of(out, ["filled", "direction", "accumulation", "basins"], keywords)
    return run_between(_native.drain, {"": dem}, targets, keywords)


def run_label(
    cells: Any, out: Any, options: Mapping[str, object]
) -> tuple[Result, list[ArrayOutput]]:
    keywords = _keywords.checked(options, LabelOptions) | {"history": "chunkrun.label()"}
    return run_between(_native.label, {"": cells}, only_target(out, "labels", keywords), keywords)


def solve(
    problem: Problem, inputs: Any, *, out: Any = None, **options: Unpack[SolveOptions]
) -> Result:
    """Solves Poisson's equation, or fills gaps, by multigrid on a grid of any size.

    Args:
        problem: "poisson" solves laplacian(u) = f, keeping the cells on u's fixed edges. "gap-fill"
            makes each missing cell of u the mean of its four neighbours.
        inputs: `u` as any input of `run`, or a mapping with `u` and optionally `f` and `land`.
            Cells where `land` is not 0 stay missing, as does a lake that has no known cell. With
            more than two axes, each 2D slice is solved alone.
        out: Where the output `u` goes, as for `run`. By default it is a new array.
        **options: `tolerance` (default 1e-8), `max_iterations`, `params={"dx": size}`, and those
            of `run` for boundaries, alignment, decoding, storage, devices, budgets and progress.

    Returns:
        A mapping with `u`, whose `report` has `iterations`, `residual` and `converged`. If it did
        not converge, there is a warning, and `u` is the result so far.

    Raises:
        UsageError: The request was refused, and nothing has changed.
    """
    return run_solve(problem, inputs, out, options)[0]


def coarsen(cells: Any, by: Shape, *, out: Any = None, **options: Unpack[CoarsenOptions]) -> Result:
    """Reduces each block of a grid of any size to one cell, skipping missing cells.

    Args:
        cells: Any input of `run`. With more than two axes, each 2D slice is reduced alone.
        by: A block's (rows, columns), or one number for a square. Ragged last blocks are kept.
        out: Where the output `u` goes, as for `run`. By default it is a new array.
        **options: `with_`, which is "mean" (the default), "min", "max" or "sum", and those of
            `run` for decoding, storage, devices, budgets and progress.

    Returns:
        A mapping with `u`. Of integers, a min or max keeps their type, and a sum is int64.

    Raises:
        UsageError: The request was refused, and nothing has changed.
    """
    return run_coarsen(cells, by, out, options)[0]


def drain(dem: Any, *, out: Any = None, **options: Unpack[DrainOptions]) -> Result:
    """Fills the sinks of a terrain of any size, and finds its rivers and basins.

    Args:
        dem: The heights, as any input of `run`. A file's or a DataArray's coordinates give the
            cells' sizes and north. Otherwise cells are square, and row 0 is north.
        out: As for `run`, with the names `filled`, `direction`, `accumulation` and `basins`. By
            default each is a new array. Missing cells are NaN, 255, 0 and 0.
        **options: `cell_size`, as one length or as (east to west, north to south),
            `boundary="x=wrap"`, and those of `run` for decoding, storage, budgets and progress.

    Returns:
        A mapping of the outputs, whose `report` is what the command's `--json` prints.

    Raises:
        UsageError: The request was refused, and nothing has changed.
    """
    return run_drain(dem, out, options)[0]


def label(cells: Any, *, out: Any = None, **options: Unpack[LabelOptions]) -> Result:
    """Numbers the connected regions of cells that are neither 0 nor missing, as SciPy's does.

    Args:
        cells: Any input of `run`. With more than two axes, each 2D slice is numbered alone.
        out: Where the output `labels` goes, as for `run`. By default it is a new array.
        **options: `neighbours`, which is 4 (the default) or 8, `boundary="x=wrap"`, and those
            of `run` for decoding, storage, budgets and progress.

    Returns:
        A mapping with `labels`, whose `report.regions` is their number.

    Raises:
        UsageError: The request was refused, and nothing has changed.
    """
    return run_label(cells, out, options)[0]
