"""Checks the filters' common arguments. Errors have the types that SciPy's have."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
Output = Array | DTypeLike | None
Modes = str | Sequence[str]
Integers = int | Sequence[int]

_BOUNDARIES = {
    **{mode: mode for mode in ("reflect", "constant", "nearest", "mirror", "wrap")},
    "grid-mirror": "reflect",
    "grid-constant": "constant",
    "grid-wrap": "wrap",
}
_LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class Request:
    source: Array
    target: Array
    axes: tuple[int, ...]
    modes: dict[int, str]
    """The boundary of each of `axes`."""
    cval: float

    @staticmethod
    def checked(
        input: ArrayLike, output: Output, mode: Modes, cval: float, axes: Integers | None
    ) -> "Request":
        source = real_array(input, "the input")
        _require_exact_in_float64(source)
        chosen = checked_axes(axes, source.ndim)
        modes = dict(zip(chosen, map(_boundary, each_of(mode, len(chosen), "mode")), strict=True))
        constant = float(real_array(cval, "cval")) if "constant" in modes.values() else 0.0
        return Request(source, _target(output, source), chosen, modes, constant)

    def for_each_axis(self, value: Any, name: str) -> list[Any]:
        return each_of(value, len(self.axes), name)

    def spans(self, size: Integers, origin: Integers) -> dict[int, range]:
        """The offsets of a box along each axis on which it is longer than 1."""
        sizes, origins = self.for_each_axis(size, "size"), self.for_each_axis(origin, "origin")
        return {
            axis: span(int(length), moved)
            for axis, length, moved in zip(self.axes, sizes, origins, strict=True)
            if length > 1
        }

    def expanded(self, window: Array, origin: Integers, name: str) -> tuple[Array, list[range]]:
        """The window with all of the input's axes, and its offsets along each."""
        if window.ndim != len(self.axes) or window.size == 0:
            raise RuntimeError(
                f"{name} must have {len(self.axes)} axes, none of them empty, but its shape is "
                f"{window.shape}."
            )
        others = tuple(axis for axis in range(self.source.ndim) if axis not in self.axes)
        window = np.expand_dims(window, others)
        # As in SciPy, the order of `axes` does not turn the window. It matters to `origin` only if
        # some axis is left out.
        order = self.axes if others else sorted(self.axes)
        origins = dict(zip(order, self.for_each_axis(origin, "origin"), strict=True))
        return window, [span(side, origins.get(axis, 0)) for axis, side in enumerate(window.shape)]


def real_array(value: ArrayLike, name: str) -> Array:
    array = np.asarray(value)
    _require_real(array.dtype, name)
    return array


def each_of(value: Any, count: int, name: str) -> list[Any]:
    if isinstance(value, str) or not np.iterable(value):
        return [value] * count
    values = list(value)
    if len(values) != count:
        raise RuntimeError(f"{name} has {len(values)} values, but {count} axes are filtered.")
    return values


def checked_axes(axes: Integers | None, ndim: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(ndim))
    given: Any = axes if np.iterable(axes) else [axes]
    chosen = [operator.index(axis) for axis in given]
    for axis in chosen:
        if not -ndim <= axis < ndim:
            raise ValueError(f"there is no axis {axis} in an array of {ndim} axes.")
    if len({axis % ndim for axis in chosen}) < len(chosen):
        raise ValueError(f"the axes {chosen} name one axis twice.")
    return tuple(axis % ndim for axis in chosen)


def span(length: int, origin: int) -> range:
    """The offsets of a window along one axis."""
    first = -(length // 2) - operator.index(origin)
    if not -length < first <= 0:
        raise ValueError(
            f"the origin of a window of {length} must be from {-(length // 2)} to "
            f"{(length - 1) // 2}, not {origin}."
        )
    return range(first, first + length)


def _boundary(mode: str) -> str:
    if mode not in _BOUNDARIES:
        raise RuntimeError(f"{mode!r} is not a mode. The modes are {', '.join(_BOUNDARIES)}.")
    return _BOUNDARIES[mode]


def _require_real(dtype: np.dtype[Any], name: str) -> None:
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise NotImplementedError(
            f"{name} is of type {dtype}, but must be bool, integers or floats of up to 64 bits."
        )


def _require_exact_in_float64(source: Array) -> None:
    if source.dtype.kind not in "iu" or source.dtype.itemsize < 8 or source.size == 0:
        return
    if max(-int(source.min()), int(source.max())) > _LARGEST_EXACT_INTEGER:
        raise NotImplementedError(
            "the input has integers beyond 2**53, which float64 cannot hold. Convert it to float64 "
            "if they may be rounded."
        )


def _target(output: Any, source: Array) -> Array:
    if output is None or isinstance(output, type | np.dtype | str):
        dtype = source.dtype.newbyteorder("=") if output is None else np.dtype(output)
        _require_real(dtype, "the output")
        return np.empty(source.shape, dtype)
    if not isinstance(output, np.ndarray):
        raise TypeError(f"the output must be a NumPy array or a type, not {type(output).__name__}.")
    if output.shape != source.shape:
        raise RuntimeError(f"the output's shape is {output.shape}, and the input's {source.shape}.")
    if not output.flags.writeable:
        raise ValueError("the output is read-only.")
    return real_array(output, "the output")
