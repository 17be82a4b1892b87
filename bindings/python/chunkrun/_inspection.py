"""Finding out what devices there are, and what files and arrays hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from chunkrun import _keywords, _native
from chunkrun._inputs import input_of
from chunkrun._keywords import FileName, ReadOptions
from chunkrun._process import PROCESS, pass_on_warnings, wait_for
from chunkrun._result import Report, report_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

FIGURES = ("min", "max", "mean", "std", "norm")


def devices() -> list[Report]:
    """The OpenCL devices, with their `index`, `name`, `kind` and memory."""
    call = _native.Call()
    described = PROCESS.devices().describe(call)
    pass_on_warnings(call)
    return [report_of(device) for device in described]


def info(file: FileName) -> Report:
    """The `format`, `grids` and `series` of `FILE[:/DATASET]`, with shapes, types and units."""
    spec = _native.spec_in_file("", _keywords.file_name(file))
    return report_of(wait_for(lambda call: _native.info(spec, call)))


def stats(source: Any, **options: Unpack[ReadOptions]) -> Report:
    """The count, missing, min, max, mean, std and norm of any input. It needs no device."""
    keywords, spec = _keywords.checked(options, ReadOptions), input_of("", source).spec
    report = report_of(wait_for(lambda call: _native.stats(spec, keywords, call)))
    # JSON has no number for NaN or infinity.
    report.update(
        {name: float("nan" if report[name] is None else report[name]) for name in FIGURES}
    )
    return report


def plot(
    source: Any,
    file: FileName,
    *,
    title: str | None = None,
    units: str | None = None,
    colormap: Literal["sequential", "gray", "diverging", "cyclic", "terrain"] | None = None,
    range: tuple[float | str, float | str] | str | None = None,
    size: int | tuple[int, int] | None = None,
    force: bool = False,
    **options: Unpack[ReadOptions],
) -> Report:
    """Draws a 2D input of any size, or a series, as a PNG with labelled axes. It needs no device.

    `range` has values, or percentiles such as "2%". `size` is the longer side in pixels, or the
    width and height.
    """
    keywords = _keywords.checked(options, ReadOptions) | _keywords.checked(
        {"title": title, "units": units, "colormap": colormap, "force": force}
    )
    if range is not None:
        keywords["range"] = range if isinstance(range, str) else ",".join(map(str, range))
    if isinstance(size, tuple | list):
        width, height = size
        keywords["pixels"] = _keywords.count(width), _keywords.count(height)
    elif size is not None:
        keywords["longest_side"] = _keywords.converted("size", size, _keywords.count)
    spec, name = input_of("", source).spec, _keywords.file_name(file)
    return report_of(wait_for(lambda call: _native.plot(spec, name, keywords, call)))
