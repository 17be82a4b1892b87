"""Jobs that are no stencils: drainage and connected regions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from chunkrun import _keywords, _native
from chunkrun._jobs import run_between, targets_of
from chunkrun._keywords import DrainOptions, LabelOptions
from chunkrun._outputs import ArrayOutput
from chunkrun._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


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
    targets = targets_of(out, ["labels"], keywords)
    named = {name or "labels": target for name, target in targets.items()}
    return run_between(_native.label, {"": cells}, named, keywords)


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
