"""The options of calls: their types, and their forms as the library reads them."""

from __future__ import annotations

import difflib
import numbers
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from chunkrun._errors import UsageError

FileName: TypeAlias = "str | os.PathLike[str]"
Size: TypeAlias = "int | str"
Shape: TypeAlias = "int | tuple[int, int] | str"
SourcesByPlace: TypeAlias = (
    "Mapping[tuple[str, int, int], ArrayLike | FileName]"
    " | Mapping[tuple[str, int, int, int], ArrayLike | FileName]"
)
Duration: TypeAlias = "float | timedelta | str"
Format: TypeAlias = Literal["hdf5", "zarr", "zarr2", "geotiff", "cog"]


class DeviceOptions(TypedDict, total=False):
    devices: str | int | Sequence[int] | None
    device_memory: Size | None
    host_memory: Size | None
    scratch: FileName | None
    tile: Shape | None


class ProgressOptions(TypedDict, total=False):
    quiet: bool
    progress: Callable[[float], object] | None


class StepOptions(ProgressOptions, total=False):
    steps: int | None
    params: Mapping[str, float] | None
    table: Mapping[str, ArrayLike | FileName] | None
    boundary: str | Mapping[str, str] | Sequence[str] | None
    until: str | None
    check_every: int | None
    record: Mapping[str, str] | str | Sequence[str] | None
    record_every: int | None
    seed: int | None
    epoch: int | None
    kernel: str | None
    fast_math: bool


class DecodeOptions(TypedDict, total=False):
    raw: bool
    precision: DTypeLike | None


class ReadOptions(DecodeOptions, total=False):
    host_memory: Size | None
    scratch: FileName | None


class SaveOptions(TypedDict, total=False):
    compress: str | None
    format: Format | None
    force: bool


class StorageOptions(SaveOptions, total=False):
    dtype: DTypeLike | Mapping[str, DTypeLike] | None
    nodata: float | Mapping[str, float] | None


class GridJobOptions(DeviceOptions, ProgressOptions, DecodeOptions, StorageOptions, total=False):
    trace: FileName | None


class SolveOptions(GridJobOptions, total=False):
    params: Mapping[str, float] | None
    tolerance: float | None
    max_iterations: int | None
    boundary: str | None
    align: Literal["auto", "position"] | None


class DrainOptions(GridJobOptions, total=False):
    boundary: str | None
    cell_size: float | tuple[float, float] | None


class LabelOptions(GridJobOptions, total=False):
    boundary: str | None
    neighbours: Literal[4, 8] | None


class CoarsenOptions(GridJobOptions, total=False):
    with_: Literal["mean", "min", "max", "sum"] | None


class JobOptions(DeviceOptions, StepOptions, DecodeOptions, StorageOptions, total=False):
    size: Shape | tuple[int, int, int] | None
    align: Literal["auto", "position"] | None
    every: int | None
    source: SourcesByPlace | str | Sequence[str] | None
    receivers: Mapping[str, str] | str | Sequence[str] | None
    preview: FileName | None
    trace: FileName | None
    checkpoint: FileName | None
    checkpoint_every: int | timedelta | str | None
    resume: bool
    time_limit: Duration | None
    share: str | None


def text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r} is not a string")
    return value


def is_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def file_name(value: Any) -> str:
    name = os.fsdecode(value)
    if "\0" in name:
        raise UsageError(f"{name!r} cannot be a file's name")
    return name


def count(value: Any, least: int = 0) -> int:
    whole = operator.index(value)
    if not least <= whole < 2**62:
        raise UsageError(f"{whole} is not a whole number from {least} to 2**62")
    return whole


def positive(value: Any) -> int:
    return count(value, 1)


def number(value: Any) -> float:
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, str | bytes) or np.iscomplexobj(value):
        raise TypeError(f"{value!r} is not a real number")
    return float(value)


def flag(value: object) -> bool:
    if value not in (True, False):
        raise TypeError(f"{value!r} is not True or False")
    return bool(value)


def size(value: Any) -> str:
    return value if isinstance(value, str) else str(count(int(number(value))))


def shape(value: Any) -> str:
    return value if isinstance(value, str) else "x".join(str(count(n)) for n in np.ravel(value))


def lengths(value: Any) -> str:
    return ",".join(str(number(each)) for each in np.ravel(value))


def devices(value: Any) -> str:
    return value if isinstance(value, str) else ",".join(str(count(n)) for n in np.ravel(value))


def type_name(value: Any) -> str:
    return str(np.dtype(value).name)


def duration(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{value.total_seconds() if isinstance(value, timedelta) else number(value)}s"


def steps_or_duration(value: Any) -> str:
    return duration(value) if isinstance(value, str | timedelta) else str(positive(value))


def texts(separator: str) -> Callable[[Any], list[str]]:
    """For an option that is repeatable, and whose values start with a name and that separator."""

    def convert(value: Any) -> list[str]:
        if isinstance(value, Mapping):
            return [f"{text(name)}{separator}{text(each)}" for name, each in value.items()]
        return [value] if isinstance(value, str) else [text(each) for each in value]

    return convert


def by_output(convert: Callable[[Any], object]) -> Callable[[Any], list[tuple[str, object]]]:
    """For an option of all outputs, which have the name "", or of those that a mapping names."""
    return lambda value: [
        (text(name), convert(each))
        for name, each in (value if isinstance(value, Mapping) else {"": value}).items()
    ]


def mapping(value: object) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"{value!r} is not a mapping from names")
    return value


def params(value: object) -> list[tuple[str, float]]:
    return [(text(name), float(number(each))) for name, each in mapping(value).items()]


def real_array(value: Any) -> np.ndarray[Any, Any]:
    """Masked cells are NaN."""
    array = np.asanyarray(value).astype(np.float64, casting="same_kind")
    return np.asarray(np.ma.filled(array, np.nan))


def series(value: Any) -> str | list[float]:
    if is_file(value):
        return file_name(value)
    values = real_array(value)
    if values.ndim != 1:
        raise UsageError(f"a series has one axis, not {values.ndim}")
    return list(values.tolist())


def sources(value: Any) -> list[Any]:
    if not isinstance(value, Mapping):
        return texts("")(value)
    if not all(isinstance(place, tuple) and len(place) in (3, 4) for place in value):
        raise TypeError("each key is (field, row, col), or in a volume (field, plane, row, col)")
    return [
        (text(field), count(row), count(col), series(each), *map(count, plane))
        for (field, *plane, row, col), each in value.items()
    ]


def function(value: object) -> object:
    if not callable(value):
        raise TypeError(f"{value!r} is not a function")
    return value


CONVERTERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(["align", "compress", "format", "kernel", "share", "until"], text),
    **dict.fromkeys(["colormap", "problem", "title", "units", "with_"], text),
    **dict.fromkeys(["checkpoint", "preview", "scratch", "trace"], file_name),
    **dict.fromkeys(["first_step", "max_iterations", "seed", "steps"], count),
    **dict.fromkeys(["check_every", "epoch", "every", "record_every"], positive),
    **dict.fromkeys(["fast_math", "force", "quiet", "raw", "resume"], flag),
    **dict.fromkeys(["device_memory", "host_memory"], size),
    **dict.fromkeys(["by", "size", "tile"], shape),
    **dict.fromkeys(["receivers", "record"], texts("=")),
    "boundary": texts("/"),
    "cell_size": lengths,
    "checkpoint_every": steps_or_duration,
    "devices": devices,
    "dtype": by_output(type_name),
    "neighbours": count,
    "nodata": by_output(number),
    "params": params,
    "precision": type_name,
    "progress": function,
    "source": sources,
    "table": mapping,
    "time_limit": duration,
    "tolerance": number,
    "wait": number,
}


def converted(name: str, value: object, convert: Callable[[Any], Any]) -> Any:
    try:
        return convert(value)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{name}: {error}") from None


def checked(options: Mapping[str, object], allowed: Any = None) -> dict[str, Any]:
    """The options that are not None, converted. `allowed` is the TypedDict that lists them."""
    known = options if allowed is None else allowed.__optional_keys__
    for name in options:
        if name not in known:
            closest = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {closest[0]!r}?" if closest else ""
            if not closest and "params" in known:
                hint = "A stencil's params go in params={...}."
            raise TypeError(f"there is no option {name!r}. {hint}".rstrip())
    return {
        name: converted(name, value, CONVERTERS[name])
        for name, value in options.items()
        if value is not None
    }
