"""The filters that take weighted sums.

In float64, terms are added in SciPy's order. An integer result is truncated, so a sum that was
lower by its last bit would often be lower by 1.
"""

import numbers
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from chunkrun.ndimage._arguments import (
    Array,
    Integers,
    Modes,
    Output,
    Request,
    checked_axes,
    real_array,
)
from chunkrun.ndimage._program import Program, fits_float32, holds

# Beyond this radius a loop over a table serves floats, so that a new sigma compiles nothing.
_LONGEST_WRITTEN_OUT = 16
_MOST_WRITTEN_OUT_WEIGHTS = 25
_LARGEST_GAUSSIAN_RADIUS = 1000
# Larger weights could overflow float32 where their sum does not.
_LARGEST_GAIN = 2**24


def correlate(
    input: ArrayLike,
    weights: ArrayLike,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Array:
    """The sum of each cell's neighbours times `weights`, which has an axis for each of `axes`."""
    request = Request.checked(input, output, mode, cval, axes)
    return _correlate(request, *request.expanded(real_array(weights, "weights"), origin, "weights"))


def convolve(
    input: ArrayLike,
    weights: ArrayLike,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Array:
    """As `correlate`, with the weights turned round along every axis."""
    request = Request.checked(input, output, mode, cval, axes)
    window, spans = request.expanded(real_array(weights, "weights"), origin, "weights")
    return _correlate(request, np.flip(window), [range(-each[-1], 1 - each[0]) for each in spans])


def uniform_filter(
    input: ArrayLike,
    size: Integers = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Array:
    """The mean of a box whose sides are `size`. A NaN spoils only the boxes that hold it."""
    request = Request.checked(input, output, mode, cval, axes)
    spans = request.spans(size, origin)
    program = Program(request, spans)
    for axis, span in spans.items():
        program.add_stage(f"{program.fold('sum', axis, span)} / {program.number(len(span))}")
    longest = max(map(len, spans.values()), default=1)
    return program.run(in_float32=_gives_float32(request) or _is_exact_in_float32(request, longest))


def gaussian_filter(
    input: ArrayLike,
    sigma: float | Sequence[float],
    order: Integers = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | Sequence[int | None] | None = None,
    axes: Integers | None = None,
) -> Array:
    """A Gaussian blur with the deviation `sigma`, or its derivative of the given `order`.

    It reaches `radius` cells, or else `truncate` deviations. An axis whose sigma is 0 is left
    alone. `sigma`, `order` and `radius` may be given for each axis.
    """
    request = Request.checked(input, output, mode, cval, axes)
    settings = zip(
        request.axes,
        request.for_each_axis(sigma, "sigma"),
        request.for_each_axis(order, "order"),
        request.for_each_axis(radius, "radius"),
        strict=True,
    )
    kernels = {
        axis: _gaussian_weights(deviation, derivative, reach, truncate)
        for axis, deviation, derivative, reach in settings
        if deviation > 1e-15
    }
    program = Program(request, kernels)
    longest = _LONGEST_WRITTEN_OUT * (4 if program.has_many_small_slices else 1)
    for axis, weights in kernels.items():
        if len(weights) // 2 > longest and request.target.dtype.kind == "f":
            program.add_stage(_by_table(program, axis, weights))
        else:
            program.add_stage(_in_pairs(program, axis, weights))
    cancels = any(weights.min() < 0 for weights in kernels.values())
    return program.run(in_float32=_gives_float32(request) and not cancels)


def sobel(
    input: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
) -> Array:
    """The difference of the two neighbours along `axis`, smoothed by 1, 2, 1 along the others."""
    request = Request.checked(input, output, mode, cval, None)
    (axis,) = checked_axes(axis, request.source.ndim)
    program = Program(request, request.axes)
    program.add_stage(_in_pairs(program, axis, np.array([-1, 0, 1])))
    for other in request.axes:
        if other != axis:
            program.add_stage(_in_pairs(program, other, np.array([1, 2, 1])))
    return program.run(in_float32=_gives_float32(request) or _is_exact_in_float32(request, 32))


def laplace(
    input: ArrayLike,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    *,
    axes: Integers | None = None,
) -> Array:
    """The sum of the second differences along each axis."""
    request = Request.checked(input, output, mode, cval, axes)
    program = Program(request, request.axes)
    in_float32 = _gives_float32(request) or _is_exact_in_float32(request, 12)
    # Close values have an exact difference, so this order loses no digits to a large mean.
    form = "({} - u) + ({} - u)" if in_float32 else "u * -2 + ({} + {})"
    terms = [form.format(*(program.cell({axis: at}) for at in (-1, 1))) for axis in request.axes]
    if terms:
        program.add_stage(*terms)
    return program.run(in_float32=in_float32)


def _gives_float32(request: Request) -> bool:
    """Then float32 is good enough to add in, as long as large terms do not cancel."""
    source, target = request.source.dtype, request.target.dtype
    return target.kind == "f" and fits_float32(source, target)


def _is_exact_in_float32(request: Request, gain: float) -> bool:
    """For whole weights, whose sizes add up to `gain`."""
    types = (request.source.dtype, request.target.dtype)
    return holds(types[0], request.cval) and all(
        each.kind != "f" and gain * 256**each.itemsize <= 2**23 for each in types
    )


def _correlate(request: Request, window: Array, all_spans: list[range]) -> Array:
    weights = window.astype(np.float64)
    sizes = np.abs(weights)
    # SciPy leaves such cells out, even if they are NaN.
    weights[sizes <= np.finfo(np.float64).eps] = 0
    spans = {axis: span for axis, span in enumerate(all_spans) if len(span) > 1}
    program = Program(request, spans)
    in_float32 = _gives_float32(request) and sizes.sum() < _LARGEST_GAIN
    cancels = weights.min() < 0
    if in_float32 and cancels and np.count_nonzero(weights) <= _MOST_WRITTEN_OUT_WEIGHTS:
        program.add_stage(_by_differences(program, weights, all_spans))
        return program.run(in_float32=True)
    program.add_stage(program.correlate(weights, spans))
    is_exact = np.array_equal(weights, weights.round()) and _is_exact_in_float32(
        request, sizes.sum()
    )
    return program.run(in_float32=is_exact or (in_float32 and not cancels))


def _by_differences(program: Program, weights: Array, spans: list[range]) -> str:
    """Cells are measured from the middle one, so that a large mean costs no digits."""
    places = np.argwhere(weights)
    cells = [program.cell({axis: spans[axis][i] for axis, i in enumerate(at)}) for at in places]
    middle = cells[len(cells) // 2]
    base = f"(abs({middle}) < inf ? {middle} : 0)"
    terms = [
        f"{program.number(weight)} * ({cell} - {base})"
        for weight, cell in zip(weights[weights != 0], cells, strict=True)
    ]
    return " + ".join([*terms, f"{program.number(weights.sum())} * {base}"])


def _gaussian_weights(sigma: float, order: int, radius: int | None, truncate: float) -> Array:
    reach = int(truncate * float(sigma) + 0.5) if radius is None else radius
    if not isinstance(reach, numbers.Integral) or reach < 0:
        raise ValueError(f"the radius must be a whole number from 0 up, not {reach!r}.")
    if reach > _LARGEST_GAUSSIAN_RADIUS:
        raise NotImplementedError(
            f"this Gaussian's radius is {reach}, and the most is {_LARGEST_GAUSSIAN_RADIUS}."
        )
    if order < 0:
        raise ValueError(f"the order must be 0 or more, not {order}.")
    offsets = np.arange(-int(reach), int(reach) + 1)
    variance = sigma * sigma
    bell: Array = np.exp(-0.5 / variance * offsets**2)
    # Each derivative of the bell is the bell times a polynomial.
    factor = np.polynomial.Polynomial([1.0])
    for _ in range(order):
        factor = factor.deriv() + factor * np.polynomial.Polynomial([0, -1 / variance])
    weights: Array = factor(-offsets) * (bell / bell.sum())
    return weights


def _in_pairs(program: Program, axis: int, weights: Array) -> str:
    """For weights that are the same on both sides, or opposite. The farthest pair comes first."""
    reach = len(weights) // 2
    sign = "+" if np.array_equal(weights, weights[::-1]) else "-"
    terms = [f"u * {program.number(weights[reach])}"]
    for distance in range(reach, 0, -1):
        before, after = (program.cell({axis: at}) for at in (-distance, distance))
        terms.append(f"({before} {sign} {after}) * {program.number(weights[reach - distance])}")
    return " + ".join(terms)


def _by_table(program: Program, axis: int, weights: Array) -> str:
    """A NaN under a weight of 0 spoils the result here, although a table would skip it."""
    reach = len(weights) // 2
    spans = {axis: range(-reach, reach + 1)}
    text = program.correlate(weights, spans)
    if weights.all():
        return text
    return f"{text} + 0 * {program.correlate((weights == 0) / len(weights), spans)}"
